package sink

import (
	"context"
	"time"

	"github.com/cdc/cdc/internal/problem"
)

// Timeout is how long a broker may go without answering.
const Timeout = 10 * time.Second

// Options is one block under `sink:` in the configuration.
type Options interface {
	// Open checks them, and does not reach the broker. It calls resolve for the path of each file.
	Open(resolve func(path string) string) (Broker, error)
}

// A Broker takes messages, and keeps nothing else for cdc. Package state makes a Store of it.
type Broker interface {
	Rules() Rules
	// Check reports what would keep a source from publishing to the topics. It changes nothing.
	Check(ctx context.Context, topics []string) error
	// Risks returns the ways in which the broker may lose what it has acknowledged, as far as it tells.
	Risks(context.Context) []*problem.Problem
	Connect(ctx context.Context, source string) (Producer, error)
	Follower
}

// Rules say what a broker cannot take. Each may be left empty.
type Rules struct {
	// DefaultTopic is a template, for a broker that refuses the usual one.
	DefaultTopic string
	// CheckTopic's error completes a sentence whose subject is the name.
	CheckTopic func(name string) error
	// Refuse says why a record would be rejected, or would not arrive as it is.
	Refuse func(key []byte, headers []Header, valueSize int) *problem.Problem
}

// A Producer is one connection to a Broker.
type Producer interface {
	// Prepare is that of a Session, for a name that the Rules allow.
	Prepare(ctx context.Context, topic string) (maxSize int, err error)
	// Send returns nil once all the records are durable. Whatever happens, a record is never stored
	// unless those before it with its topic and key are. It gives up after a Timeout without progress.
	Send(context.Context, []Record) error
	Close() error
}

// Lanes divides records by topic and by what laneOf says, and keeps their order within each lane.
func Lanes[L comparable](records []Record, laneOf func(*Record) L) (lanes [][]*Record) {
	type lane struct {
		topic string
		id    L
	}
	numbers := map[lane]int{}
	for i := range records {
		r := &records[i]
		l := lane{r.Topic, laneOf(r)}
		n, known := numbers[l]
		if !known {
			n, numbers[l], lanes = len(lanes), len(lanes), append(lanes, nil)
		}
		lanes[n] = append(lanes[n], r)
	}
	return lanes
}

// ByKey gives each key a lane, and each record without one a lane of its own.
func ByKey(r *Record) any {
	if r.Key == nil {
		return r
	}
	return string(r.Key)
}

// Unreachable is the error of a broker that does not answer.
func Unreachable(broker, address string, err error) error {
	return problem.Passing("%s cannot be reached at %s: %v", broker, address, err).WithFix("start it, or correct its address and tls under sink")
}

// BadHeader is the reason for refusing a record with a header that the broker would not keep.
func BadHeader(name, why string) *problem.Problem {
	return problem.New("the header %.64q %s", name, why).WithFix("rename or remove it, in the row or in the table's headers")
}

// HeadersTooLarge is the reason for refusing a record whose key and headers are above a limit.
func HeadersTooLarge(size, limit int) *problem.Problem {
	return problem.New("the key and the headers take %d bytes, and the broker accepts %d", size, limit).WithFix("move some into the payload")
}
