package source

import (
	"context"
	"net"
	"time"
)

// A Host is who runs a database server. It decides how a setting is changed.
type Host int

// The hosts that have their own terms.
const (
	SelfManaged Host = iota
	RDS
	CloudSQL
)

// DeadAfter is how long a server may stay silent before its connection is given up.
const DeadAfter = 25 * time.Second

// ScanBuffer is how much a scan reads from its socket at once. Each read wakes
// the server, so few large ones cost both sides less.
const ScanBuffer = 256 << 10

// Dial connects to a database. Even in the middle of a slow query, the kernel
// notices within DeadAfter that the other side is gone.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout:         5 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3},
	}
	return dialer.DialContext(ctx, network, address)
}
