package definition

import (
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

type indexSink struct {
	Index string `yaml:"index" required:"true" target:"true"`
}

func (*indexSink) Open(connectors.Env) (connectors.Sink, error) { return nil, connectors.ErrNoTable }

func TestAnIndexTakesItsTablesName(t *testing.T) {
	search := loader
	search.Catalog.Sinks = []connectors.SinkType{{Name: "search", Settings: func() connectors.SinkSettings { return &indexSink{} }}}
	all, err := search.Parse("a.yaml", []byte("name: a\nsource: {type: topic, topic: t, format: canal-json}\nsink: {type: search}"))
	if err != nil || all[0].Sink.Target != "{table}" || all[0].Sink.Mapping.Create {
		t.Fatalf("%+v, %v", all, err)
	}
}
