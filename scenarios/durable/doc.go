// Package durable tests durable functions as a whole: an order under kills and across versions, and runs that are
// very long, very wide or very many. Each is small unless it is given -full.
package durable
