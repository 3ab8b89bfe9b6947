// Package values shows that names and values as people really have them come back unchanged.
package values
