// Package messages defines what goes over NATS between Parley and its callers: requests, replies,
// subjects, error codes and limits. The broker and the Go client share these types and their
// validation, so both agree on what a request means.
package messages
