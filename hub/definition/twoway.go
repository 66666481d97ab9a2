package definition

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// TwoWay makes a live definition one direction of a pair.
type TwoWay struct {
	Enabled   pairing           `yaml:"enabled" default:"true" help:"What two_way: true or false stands for."`
	Conflicts connectors.Policy `yaml:"conflicts" default:"stop" enum:"stop,ignore,overwrite" help:"What a change does when its row was also written at the target: stop blocks there, ignore keeps the target's row, and overwrite takes the source's."`
}

type pairing bool

// UnmarshalText reads true or false, and knows a policy that is put in their place.
func (p *pairing) UnmarshalText(text []byte) error {
	switch policy := connectors.Policy(text); policy {
	case connectors.Stop, connectors.Ignore, connectors.Overwrite:
		return fmt.Errorf("write it as two_way: {conflicts: %s}", policy)
	}
	return parse(string(text), setting{}, reflect.ValueOf((*bool)(p)).Elem())
}

// Paired reports whether another definition delivers the other way.
func (d *Definition) Paired() bool { return d.TwoWay != nil }

// KeepsSchema reports whether it is the direction of a pair that follows no schema changes and copies nothing unasked.
func (d *Definition) KeepsSchema() bool { return d.Paired() && !d.Source.Live.CopiesFirst }

// makeTwoWay refuses what the other direction could not undo.
func (d *Definition) makeTwoWay(given *TwoWay) error {
	if given == nil || !given.Enabled {
		return nil
	}
	sink, checks := d.Sink.Settings.(interface{ CheckPair() error })
	switch source := &d.Source.Mapping; {
	case d.Source.Live == nil:
		return errors.New("two_way needs a source with read: changes or full+changes")
	case !checks || d.Sink.Type != "mysql" && d.Sink.Type != "postgres":
		return fmt.Errorf("two_way needs a mysql or postgres sink, not %s", d.Sink.Type)
	case source.MergeTables || urlOf(d.Source.Live.Settings) == "":
		return errors.New("two_way: a row of merged tables or shards has no one place to go back to")
	case source.Filters():
		return errors.New("two_way: a row that enters the filter would be taken for a conflict, and one that leaves it would be deleted; remove filter")
	}
	if err := sink.CheckPair(); err != nil {
		return fmt.Errorf("two_way: %w", err)
	}
	// A row that lacks a column must wait for it: as a dead letter, it would turn its key's later changes into conflicts.
	d.TwoWay, d.Sink.Mapping.UnknownFields = given, cmp.Or(d.Sink.Mapping.UnknownFields, "add")
	return nil
}

func urlOf(settings any) string {
	own := reflect.ValueOf(settings).Elem()
	for _, s := range settingsOf(own.Type()) {
		if s.key == "url" {
			return own.FieldByIndex(s.Index).String()
		}
	}
	return ""
}

// Database is where a URL leads, as far as its text shows.
type Database struct{ Server, Name string }

func databaseOf(kind string, settings any) Database {
	port, known := map[string]string{"mysql": "3306", "postgres": "5432"}[kind]
	if !known {
		return Database{}
	}
	u, err := url.Parse(urlOf(settings))
	if err != nil {
		return Database{}
	}
	host := strings.ToLower(cmp.Or(u.Query().Get("socket"), u.Query().Get("host"), u.Hostname()))
	if host == "127.0.0.1" || host == "::1" {
		host = "localhost"
	}
	return Database{net.JoinHostPort(host, cmp.Or(u.Port(), port)), strings.TrimPrefix(u.Path, "/")}
}

// Ends gives the databases that a live definition reads and writes. Any other end is the zero value.
func (d *Definition) Ends() (source, sink Database) {
	if d.Source.Live == nil {
		return source, sink
	}
	return databaseOf(d.Source.Type, d.Source.Live.Settings), databaseOf(d.Sink.Type, d.Sink.Settings)
}
