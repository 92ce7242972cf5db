package testenv

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

const kubernetesVersion = "1.34.3"

// Kubernetes is an API server and its etcd, with no nodes. It judges manifests, and runs nothing.
type Kubernetes struct {
	etcd, api *Server
	peer      port
	kubectl   string
	identity  *Certificate
}

// StartKubernetes starts a new one.
func StartKubernetes(ctx context.Context) (*Kubernetes, error) {
	k := &Kubernetes{}
	if err := k.setUp(ctx); err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

func (k *Kubernetes) setUp(ctx context.Context) error {
	var etcd, api string
	errs := make([]error, 6)
	etcd, errs[0] = Tool(ctx, "etcd", "3.4.16", "etcd")
	api, errs[1] = Tool(ctx, "kubernetes-server", kubernetesVersion, "kube-apiserver")
	k.kubectl, errs[2] = Tool(ctx, "kubernetes-client", kubernetesVersion, "kubectl")
	k.etcd, errs[3] = newServer("etcd")
	k.api, errs[4] = newServer("kubernetes")
	k.peer, errs[5] = reservePort()
	err := errors.Join(errs...)
	if err != nil {
		return err
	}
	if k.identity, err = NewCertificate(k.api.scratch.dir, "api"); err != nil {
		return err
	}
	if err := os.WriteFile(k.api.path("tokens.csv"), []byte(adminPassword+",admin,1,system:masters\n"), 0o600); err != nil {
		return err
	}
	store := "http://" + k.etcd.Addr()
	k.etcd.command = func() command {
		return command{path: etcd, dir: k.etcd.scratch.dir, args: []string{
			"--listen-client-urls", store, "--advertise-client-urls", store, "--listen-peer-urls", "http://" + k.peer.addr(),
		}}
	}
	k.api.command = func() command {
		return command{path: api, dir: k.api.scratch.dir, args: []string{
			"--etcd-servers", store, "--bind-address", loopback, "--secure-port", k.api.port.number, "--token-auth-file", "tokens.csv",
			"--advertise-address", loopback, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
			"--tls-cert-file", k.identity.File, "--tls-private-key-file", k.identity.File, "--service-account-issuer", "test",
			"--service-account-key-file", k.identity.File, "--service-account-signing-key-file", k.identity.File,
		}}
	}
	k.api.ready = func(ctx context.Context) error {
		_, err := k.Kubectl(ctx, "get", "namespace", "default")
		return err
	}
	if err := k.etcd.Launch(); err != nil {
		return err
	}
	return k.api.Start(ctx)
}

// Kubectl runs kubectl as the admin, and returns all that it printed.
func (k *Kubernetes) Kubectl(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, k.kubectl, append([]string{
		"--kubeconfig", os.DevNull, "--cache-dir", k.api.path("cache"),
		"--server", "https://" + k.api.Addr(), "--certificate-authority", k.identity.CAFile, "--token", adminPassword,
	}, args...)...).CombinedOutput()
	return string(output), err
}

// Close kills both servers and removes their data.
func (k *Kubernetes) Close() (err error) {
	defer k.peer.release()
	for _, server := range []*Server{k.api, k.etcd} {
		if server != nil {
			err = errors.Join(err, server.Close())
		}
	}
	return err
}
