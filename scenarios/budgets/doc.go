// Package budgets tests a broker that has more state than memory, or runs short of disk, quota or time,
// and what its metrics then show.
package budgets
