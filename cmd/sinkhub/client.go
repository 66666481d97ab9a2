package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
	"github.com/sinkhub/sinkhub/hub/datadir"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/hub/vault"
	"github.com/sinkhub/sinkhub/subscription"
)

// clientFlags find the hub that a command is for: by --brokers, by --hub, by its data directory,
// or else at the default addresses.
type clientFlags struct {
	brokerFlags
	hub, dataDir string
}

func addClientFlags(command *cobra.Command) *clientFlags {
	f := &clientFlags{}
	f.register(command.Flags())
	command.Flags().StringVar(&f.hub, "hub", "", "`URL` of a running hub; the token is read from "+datadir.TokenVariable)
	command.Flags().StringVar(&f.dataDir, "data-dir", "", "a hub's data `directory`, running or not (default "+datadir.Default+" if it exists)")
	command.MarkFlagsMutuallyExclusive("hub", "brokers")
	return f
}

func (f *clientFlags) dir() string { return cmp.Or(f.dataDir, datadir.Default) }

// usesDir reports whether the hub is to be found through its data directory.
func (f *clientFlags) usesDir() bool {
	_, err := os.Stat(f.dir())
	return f.hub == "" && len(f.brokers) == 0 && (f.dataDir != "" || err == nil)
}

func (f *clientFlags) client(address string) (api.Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	token, err := datadir.ReadToken(f.dir())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // the hub's refusal says what to do
	}
	config, flagErr := f.tlsConfig()
	if published, _ := datadir.ReadAddress(f.dir()); published.URL == address && published.Certificate != nil {
		config = trustOnly(published.Certificate)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return api.Client{URL: address, Token: token, HTTP: &http.Client{Transport: transport}}, cmp.Or(err, flagErr)
}

// reachAsCaller logs in to a hub's brokers as whoever the token belongs to.
func (f *clientFlags) reachAsCaller(ctx context.Context, address datadir.Address, client api.Client) (*subscription.Cluster, error) {
	if address.URL == "" || !address.Embedded || os.Getenv(datadir.TokenVariable) == "" {
		return f.reach(address, adminUser, client.Token)
	}
	me, err := api.Me.Call(ctx, client, "", api.None{})
	if err != nil {
		return nil, err
	}
	return f.reach(address, me.Name, client.Token)
}

// cluster connects to the hub's brokers. Only with create does it make a new data directory.
func (f *clientFlags) cluster(ctx context.Context, create bool) (cluster *subscription.Cluster, release func(), err error) {
	switch {
	case len(f.brokers) > 0:
		cluster, err = f.connect(f.brokers)
	case f.hub != "":
		cluster, err = f.clusterOfHub(ctx)
	case !f.usesDir():
		if cluster, err = f.connect([]string{defaultKafkaListen}); err != nil {
			err = fmt.Errorf("%w; start a hub with `sinkhub serve`, or pass --brokers, --hub or --data-dir", err)
		}
	case datadir.InUse(f.dir()):
		cluster, err = f.clusterOfDir(ctx)
	default:
		if _, err := os.Stat(datadir.BrokerPath(f.dir())); err != nil && !create {
			return nil, nil, fmt.Errorf("no hub is running on %s, and it holds no topics; pass --brokers, --hub or another --data-dir", f.dir())
		}
		n, err := openPrivateNode(f.dir())
		if err != nil {
			return nil, nil, err
		}
		return n.cluster, n.close, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return cluster, cluster.Close, nil
}

func (f *clientFlags) clusterOfHub(ctx context.Context) (*subscription.Cluster, error) {
	client, err := f.client(f.hub)
	if err != nil {
		return nil, err
	}
	address, err := api.Address.Call(ctx, client, "", api.None{})
	if err != nil {
		return nil, err
	}
	// A broker that listens on every address is published as 127.0.0.1, and is on the hub's host.
	if hubURL, err := url.Parse(client.URL); err == nil && address.TokenLogin {
		if host, port, _ := net.SplitHostPort(address.Brokers[0]); host == "127.0.0.1" {
			address.Brokers = []string{net.JoinHostPort(hubURL.Hostname(), port)}
		}
	}
	return f.reachAsCaller(ctx, address, client)
}

func (f *clientFlags) clusterOfDir(ctx context.Context) (*subscription.Cluster, error) {
	address, err := datadir.ReadAddress(f.dir())
	if err != nil {
		return nil, fmt.Errorf("the hub on %s is not ready yet: %w", f.dir(), err)
	}
	client, err := f.client(address.URL)
	if err != nil {
		return nil, err
	}
	return f.reachAsCaller(ctx, address, client)
}

// onCluster makes a command's body from a function of the brokers.
func (f *clientFlags) onCluster(create bool, run func(context.Context, io.Writer, *subscription.Cluster, []string) error) func(*cobra.Command, []string) error {
	return runs(func(ctx context.Context, out io.Writer, args []string) error {
		cluster, release, err := f.cluster(ctx, create)
		if err != nil {
			return err
		}
		defer release()
		return run(ctx, out, cluster, args)
	})
}

// onHub makes a command's body from a function of the hub. Where none is serving, the answers come
// straight from the brokers.
func (f *clientFlags) onHub(run func(context.Context, io.Writer, api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		address := cmp.Or(f.hub, defaultListen)
		if f.usesDir() || len(f.brokers) > 0 {
			published, _ := datadir.ReadAddress(f.dir())
			if address = published.URL; address == "" || !f.usesDir() || !datadir.InUse(f.dir()) {
				return f.onCluster(false, func(ctx context.Context, out io.Writer, cluster *subscription.Cluster, args []string) error {
					options := hub.Options{Cluster: cluster, Loader: loader(nil), Logger: logger}
					if token, err := datadir.ReadToken(f.dir()); err == nil || os.Getenv(vault.KeyVariable) != "" {
						if options.Vault, err = openVault(cluster, token); err != nil {
							return err
						}
					}
					return run(ctx, out, api.Client{Local: hub.New(options)}, args)
				})(command, args)
			}
		}
		return runs(func(ctx context.Context, out io.Writer, args []string) error {
			client, err := f.client(address)
			if err != nil {
				return err
			}
			return run(ctx, out, client, args)
		})(command, args)
	}
}

func openVault(cluster *subscription.Cluster, token string) (*vault.Vault, error) {
	return vault.Open(cluster.State(), cmp.Or(os.Getenv(vault.KeyVariable), token))
}

// onConnector is onHub for a command that takes NAME [PATH…]. With a PATH, the definition there is
// used in this process, as by those who have only `run` it.
func onConnector(command *cobra.Command, run func(ctx context.Context, out io.Writer, h api.Client, name string) error) {
	files, client := addDefinitionFlags(command), addClientFlags(command)
	command.RunE = byArguments(
		client.onHub(func(ctx context.Context, out io.Writer, h api.Client, args []string) error {
			return run(ctx, out, h, args[0])
		}),
		runs(func(ctx context.Context, out io.Writer, args []string) error {
			d, err := files.loadOne(args[0], args[1:])
			if err != nil {
				return err
			}
			// That is where `run` keeps its progress.
			if _, err := os.Stat(besideDefinitions(args[1])); err == nil && client.dataDir == "" {
				client.dataDir = besideDefinitions(args[1])
			}
			cluster, release, err := client.cluster(ctx, false)
			if err != nil {
				return err
			}
			defer release()
			local := hub.New(hub.Options{Cluster: cluster, Definitions: []*definition.Definition{d}, Instance: runInstance(), Memory: hub.DefaultMemory, Logger: logger})
			return run(ctx, out, api.Client{Local: local}, args[0])
		}))
}
