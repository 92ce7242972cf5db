package testenv

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// A Proxy forwards TCP connections to a server, and fails on request. Faults
// add up, hit new connections too, and last until Heal. Its methods are safe
// for concurrent use.
type Proxy struct {
	port              port
	requests, replies *valve

	mu     sync.Mutex
	proxy  *toxiproxy.Proxy
	cancel context.CancelFunc // frees the goroutines of closed connections
}

// StartProxy starts a proxy for the server at the host:port upstream.
func StartProxy(upstream string) (*Proxy, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	toxics.Register("valve", new(valve))
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := &Proxy{port: port, proxy: toxiproxy.NewProxy(api, "testenv", port.addr(), upstream), cancel: func() {}}
	if p.requests, err = p.addValve("upstream"); err == nil {
		p.replies, err = p.addValve("downstream")
	}
	if err == nil {
		err = p.listen()
	}
	if err != nil {
		port.release()
		return nil, fmt.Errorf("start a proxy for %s: %w", upstream, err)
	}
	return p, nil
}

// Addr returns the host:port that the proxy listens on.
func (p *Proxy) Addr() string { return p.port.addr() }

// SetUpstream closes the open connections, and sends new ones to upstream.
func (p *Proxy) SetUpstream(upstream string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restart(upstream)
}

// Cut closes the open connections.
func (p *Proxy) Cut() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restart(p.proxy.Upstream)
}

// Down closes the open connections and refuses new ones.
func (p *Proxy) Down() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
}

// Delay makes whatever the server sends arrive d later.
func (p *Proxy) Delay(d time.Duration) { p.replies.setDelay(d) }

// DropReplies lets requests reach the server, and swallows what it sends.
func (p *Proxy) DropReplies() { p.replies.shut() }

// Blackhole swallows what either side sends. Neither learns of it when the
// other closes its end.
func (p *Proxy) Blackhole() {
	p.replies.shut()
	p.requests.shut()
}

// Strand is Blackhole for the open connections alone, as when a firewall has
// forgotten them. It is the one fault that spares new connections.
func (p *Proxy) Strand() {
	p.replies.strand()
	p.requests.strand()
}

// Heal removes every fault, and closes the connections that lost something.
func (p *Proxy) Heal() error {
	p.requests.heal()
	p.replies.heal()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proxy.Enabled {
		return nil
	}
	return p.listen()
}

// Close closes the proxy and its connections.
func (p *Proxy) Close() error {
	p.Down()
	p.port.release()
	return nil
}

func (p *Proxy) addValve(stream string) (*valve, error) {
	toxic, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "valve", "stream": "` + stream + `"}`))
	if err != nil {
		return nil, err
	}
	v := toxic.Toxic.(*valve)
	v.state.healed = make(chan struct{})
	return v, nil
}

// restart leaves a proxy that is down as it is, but for its upstream.
func (p *Proxy) restart(upstream string) error {
	wasUp := p.proxy.Enabled
	p.stop()
	p.proxy.Upstream = upstream
	if !wasUp {
		return nil
	}
	return p.listen()
}

func (p *Proxy) listen() error {
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.requests.setStopped(ctx.Done())
	p.replies.setStopped(ctx.Done())
	// A child process holds on to the old listener for the moment between its fork and its exec.
	return poll(ctx, func(context.Context) error { return p.proxy.Start() })
}

func (p *Proxy) stop() {
	p.proxy.Stop()
	p.cancel()
}
