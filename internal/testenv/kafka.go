package testenv

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// KafkaVersion is the release of Apache Kafka that StartKafka runs.
const KafkaVersion = "4.4.0"

// KafkaOptions describes a cluster. Topics are not created on first use.
type KafkaOptions struct {
	// Brokers is 1 by default. A cluster of 3 survives the loss of any one: its
	// topics have 3 replicas by default, of which 2 must be in sync.
	Brokers int
	// Settings go into every broker's server.properties.
	Settings map[string]string
	// Proxied puts a Proxy between each broker and its clients. The brokers
	// still reach each other directly.
	Proxied bool
	// Listeners are further ones: their names, each with its security protocol.
	Listeners map[string]string
}

// Kafka is a cluster in which each node is both broker and controller.
type Kafka struct {
	nodes []*KafkaNode
}

// A KafkaNode is one member of a cluster. Its Start returns only once a
// majority of the nodes is up; Kafka.Start brings back several at once.
type KafkaNode struct {
	*Server
	// Proxy is what clients connect to in a proxied cluster, and otherwise nil.
	Proxy *Proxy

	id    int
	ports map[string]port // of all listeners but the clients'
}

// Listener returns the address of one of KafkaOptions.Listeners.
func (n *KafkaNode) Listener(name string) string { return n.ports[name].addr() }

// StartKafka starts a new cluster.
func StartKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	options.Brokers = cmp.Or(options.Brokers, 1)
	if options.Brokers != 1 && options.Brokers != 3 {
		return nil, fmt.Errorf("a cluster has 1 broker or 3, not %d", options.Brokers)
	}
	k := &Kafka{}
	if err := k.setUp(ctx, options); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Brokers returns the addresses that clients connect to.
func (k *Kafka) Brokers() []string {
	addrs := make([]string, len(k.nodes))
	for i, n := range k.nodes {
		addrs[i] = n.advertised()
	}
	return addrs
}

// Node returns the node whose broker id is i. Ids count from 0.
func (k *Kafka) Node(i int) *KafkaNode { return k.nodes[i] }

// Start starts the nodes that are down, and waits until each knows them all.
func (k *Kafka) Start(ctx context.Context) error {
	return k.each(ctx, func(ctx context.Context, n *KafkaNode) error {
		if err := n.Start(ctx); err != nil {
			return err
		}
		return poll(ctx, func(ctx context.Context) error { return n.lists(ctx, k.nodes...) })
	})
}

// Close kills every node and removes its data.
func (k *Kafka) Close() error {
	var errs []error
	for _, n := range k.nodes {
		errs = append(errs, n.Close())
	}
	return errors.Join(errs...)
}

// Close kills the node and removes its data.
func (n *KafkaNode) Close() error {
	for _, p := range n.ports {
		defer p.release()
	}
	if n.Proxy != nil {
		defer n.Proxy.Close()
	}
	return n.Server.Close()
}

func (k *Kafka) setUp(ctx context.Context, options KafkaOptions) error {
	java, err := Java(ctx)
	if err != nil {
		return err
	}
	classPath, err := ClassPath(ctx, "kafka-"+KafkaVersion,
		"org.apache.kafka:kafka_2.13:"+KafkaVersion, "org.slf4j:slf4j-simple:1.7.36")
	if err != nil {
		return err
	}
	listeners := map[string]string{"INTERNAL": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
	maps.Copy(listeners, options.Listeners)
	for range options.Brokers {
		if err := k.addNode(options.Proxied, listeners); err != nil {
			return err
		}
	}
	id := uuid.New()
	clusterID := base64.RawURLEncoding.EncodeToString(id[:])
	err = k.each(ctx, func(ctx context.Context, n *KafkaNode) error {
		settings := k.settings(n, listeners)
		maps.Copy(settings, options.Settings)
		file := n.path("server.properties")
		if err := writeProperties(file, settings); err != nil {
			return err
		}
		jvm := func(args ...string) command {
			return command{path: java, args: append([]string{"-cp", classPath}, args...), dir: n.scratch.dir}
		}
		n.command = func() command {
			return jvm("-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:-UsePerfData",
				"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.showDateTime=true", "kafka.Kafka", file)
		}
		return jvm("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
			"kafka.tools.StorageTool", "format", "--cluster-id="+clusterID, "--config", file).run(ctx)
	})
	if err != nil {
		return err
	}
	return k.Start(ctx)
}

// addNode lists the node at once, so that Close frees whatever it got.
func (k *Kafka) addNode(proxied bool, listeners map[string]string) error {
	server, err := newServer("kafka")
	if err != nil {
		return err
	}
	n := &KafkaNode{Server: server, id: len(k.nodes), ports: map[string]port{}}
	n.ready = func(ctx context.Context) error { return n.lists(ctx, n) }
	k.nodes = append(k.nodes, n)
	for name := range listeners {
		if n.ports[name], err = reservePort(); err != nil {
			return err
		}
	}
	if proxied {
		n.Proxy, err = StartProxy(n.Addr())
	}
	return err
}

func (k *Kafka) settings(n *KafkaNode, listeners map[string]string) map[string]string {
	var voters []string
	for _, voter := range k.nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.id, voter.Listener("CONTROLLER")))
	}
	replicas, majority := strconv.Itoa(len(k.nodes)), strconv.Itoa(len(k.nodes)/2+1)
	var peers, protocols string
	for name, protocol := range listeners {
		peers, protocols = peers+","+name+"://"+n.Listener(name), protocols+","+name+":"+protocol
	}
	return map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(n.id),
		"log.dirs":                       n.path("data"),
		"listeners":                      "CLIENT://" + n.Addr() + peers,
		"advertised.listeners":           "CLIENT://" + n.advertised() + peers,
		"listener.security.protocol.map": "CLIENT:PLAINTEXT" + protocols,
		"inter.broker.listener.name":     "INTERNAL",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),

		"auto.create.topics.enable":                "false",
		"default.replication.factor":               replicas,
		"min.insync.replicas":                      majority,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            majority,

		// These make a cluster quick to start and to notice a dead node.
		"offsets.topic.num.partitions":         "2",
		"transaction.state.log.num.partitions": "2",
		"group.initial.rebalance.delay.ms":     "0",
		"broker.heartbeat.interval.ms":         "500",
		"broker.session.timeout.ms":            "4000",
	}
}

func (k *Kafka) each(ctx context.Context, do func(context.Context, *KafkaNode) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range k.nodes {
		group.Go(func() error { return do(ctx, n) })
	}
	return group.Wait()
}

func (n *KafkaNode) advertised() string {
	if n.Proxy != nil {
		return n.Proxy.Addr()
	}
	return n.Addr()
}

// lists returns nil if n names each of the nodes as a live broker.
func (n *KafkaNode) lists(ctx context.Context, nodes ...*KafkaNode) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Addr()))
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	for _, node := range nodes {
		isNode := func(b kmsg.MetadataResponseBroker) bool { return int(b.NodeID) == node.id }
		if !slices.ContainsFunc(metadata.Brokers, isNode) {
			return fmt.Errorf("broker %d does not list broker %d", n.id, node.id)
		}
	}
	return nil
}

func writeProperties(file string, settings map[string]string) error {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		lines = fmt.Appendf(lines, "%s=%s\n", name, strings.ReplaceAll(settings[name], `\`, `\\`))
	}
	return os.WriteFile(file, lines, 0o644)
}
