// Package display turns values into lines for a terminal, in which users' text stays text.
package display
