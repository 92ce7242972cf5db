package redis

import (
	"context"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/cdc/cdc/sink"
)

// chunkSize bounds one MULTI, during which Redis serves nobody else.
const chunkSize = 1 << 20

// remembered is the most entries for which a stream can drop repeats.
const remembered = 10_000

type producer struct {
	broker
	client     *redis.Client
	id         string
	idempotent sync.Map // the topics whose streams drop repeats
}

func (b broker) Connect(ctx context.Context, source string) (sink.Producer, error) {
	client, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	return &producer{broker: b, client: client, id: "cdc." + source}, nil
}

// Prepare has a stream drop repeats, which Redis can from 8.6 on. If that fails, there are only more repeats.
func (p *producer) Prepare(ctx context.Context, topic string) (int, error) {
	if p.client.Type(ctx, topic).Val() == "none" { // a group is the one way to make an empty stream
		p.client.XGroupCreateMkStream(ctx, topic, p.id, "$")
		p.client.XGroupDestroy(ctx, topic, p.id)
	}
	info, _ := p.client.Do(ctx, "XINFO", "STREAM", topic).Slice()
	if i := slices.Index(info, any("idmp-maxsize")); i >= 0 {
		if info[i+1] != any(int64(remembered)) { // setting it makes the stream forget
			p.client.Do(ctx, "XCFGSET", topic, "IDMP-MAXSIZE", remembered)
		}
		p.idempotent.Store(topic, true)
	}
	return p.MaxMessageBytes, nil
}

// Send uses transactions, as a pipeline would go on after a command that was refused for lack of memory.
func (p *producer) Send(ctx context.Context, records []sink.Record) error {
	tx, size := p.client.TxPipeline(), 0
	for i := range records {
		tx.Do(ctx, p.command(&records[i])...)
		if size += records[i].Size(); size < chunkSize && i < len(records)-1 {
			continue
		}
		if commands, err := tx.Exec(ctx); err != nil {
			if i := slices.IndexFunc(commands, func(c redis.Cmder) bool { return c.Err() != nil && !redis.IsExecAbortError(c.Err()) }); i >= 0 {
				err = commands[i].Err()
			}
			return explain(err)
		}
		size = 0
	}
	return nil
}

func (p *producer) command(r *sink.Record) []any {
	args := append(make([]any, 0, 13+2*len(r.Headers)), "XADD", r.Topic)
	// A redelivery is meant to arrive again.
	if _, drops := p.idempotent.Load(r.Topic); drops && r.Header("redelivered") == nil {
		args = append(args, "IDMPAUTO", p.id)
	}
	if p.MaxLen > 0 {
		args = append(args, "MAXLEN", "~", p.MaxLen)
	}
	if args = append(args, "*"); r.Key != nil {
		args = append(args, keyField, r.Key)
	}
	for _, h := range r.Headers {
		args = append(args, h.Key, h.Value)
	}
	if r.Value != nil {
		args = append(args, valueField, r.Value)
	}
	return args
}

func (p *producer) Close() error { return p.client.Close() }
