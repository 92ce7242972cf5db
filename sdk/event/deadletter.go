package event

// A group's dead letter is the record as it came, with these headers before its own. A consumer
// in any language can write such records, and `cdc dlq` serves them.
const (
	DeadLetterHeader   = "dead_letter"          // the format's version, which is 1
	DeadIDHeader       = "dead_letter_event_id" // empty if the event has none that can be read
	DeadReasonHeader   = "dead_letter_reason"
	DeadPositionHeader = "dead_letter_position" // TOPIC/PARTITION/OFFSET
)

// What follows a group's name in those of its topics.
const (
	DeadLetterSuffix = ".consumer.dead-letters"
	RetrySuffix      = ".consumer.retries"
)
