package tracing

import (
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// operation is the conventions' word for a turn.
const operation = "process"

// These are what the conventions have no name for.
const (
	brokerKey      attribute.Key = "parley.broker"
	groupKey       attribute.Key = "parley.group"
	positionKey    attribute.Key = "parley.position"
	typeKey        attribute.Key = "parley.message.type"
	attemptKey     attribute.Key = "parley.message.attempt"
	fromKey        attribute.Key = "parley.message.from"
	timerKey       attribute.Key = "parley.message.timer"
	stepNameKey    attribute.Key = "parley.step.name"
	stepAttemptKey attribute.Key = "parley.step.attempt"
)

func turnAttributes(turn *worker.TurnStart) []attribute.KeyValue {
	all := []attribute.KeyValue{
		semconv.MessagingSystemNameKey.String("parley"), semconv.MessagingDestinationName(turn.Service),
		semconv.MessagingOperationName(operation), semconv.MessagingOperationTypeProcess,
		brokerKey.String(turn.Broker), groupKey.String(turn.Delivery.Group),
	}
	received := turn.Delivery.Messages
	if len(received) > 1 {
		// What differs between its messages is on its links.
		return append(all, semconv.MessagingBatchMessageCount(len(received)))
	}
	return append(all, messageAttributes(&received[0])...)
}

func messageAttributes(message *messages.Message) []attribute.KeyValue {
	all := []attribute.KeyValue{
		semconv.MessagingMessageID(message.ID), typeKey.String(message.Type), attemptKey.Int(message.Attempt),
	}
	if message.Dialog == "" {
		return append(all, timerKey.String(message.Name))
	}
	return append(all, semconv.MessagingMessageConversationID(message.Dialog), fromKey.String(message.From))
}
