// Package webserver serves the console, the metrics and the health checks on the address of --http.
package webserver
