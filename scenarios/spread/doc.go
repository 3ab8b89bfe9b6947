// Package spread tests that clients, workers, readers and operators find a service's brokers by themselves,
// and that history is followed from one broker to the next. Its brokers share one NATS server.
package spread
