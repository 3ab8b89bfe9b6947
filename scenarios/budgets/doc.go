// Package budgets tests the real binary when it runs short of memory, disk or time, and what its
// metrics then show.
package budgets
