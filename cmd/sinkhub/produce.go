package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	maxLine     = 16 * connectors.MB
	produceSize = 4 * connectors.MB
)

func produceCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "produce TOPIC [FILE]", Short: "Write each line of a file or of standard input to a topic", Args: cobra.RangeArgs(1, 2),
		Long: "Write each line that is not blank as one record. A missing topic is created with one partition.",
	}
	keyField := command.Flags().String("key-field", "", "take each record's key from this JSON `field`")
	headers := command.Flags().StringArray("header", nil, "a `name=value` header for every record; may be repeated")
	command.RunE = addClientFlags(command).onCluster(true, func(ctx context.Context, out io.Writer, cluster *subscription.Cluster, args []string) error {
		input := os.Stdin
		if len(args) == 2 && args[1] != "-" {
			var err error
			if input, err = os.Open(args[1]); err != nil {
				return err
			}
			defer input.Close()
		}
		p := &lineProducer{cluster: cluster, topic: args[0], keyField: *keyField}
		for _, header := range *headers {
			name, value, _ := strings.Cut(header, "=")
			p.headers = append(p.headers, subscription.Header{Key: name, Value: []byte(value)})
		}
		if err := hub.CheckProducible(ctx, cluster, p.topic); err != nil {
			return err
		} else if err := cluster.EnsureTopic(p.topic, 1, nil); err != nil {
			return err
		}
		err := p.copy(ctx, input)
		fmt.Fprintf(out, "wrote %d records to %s\n", p.written, p.topic)
		return err
	})
	return command
}

type lineProducer struct {
	cluster         *subscription.Cluster
	topic, keyField string
	headers         []subscription.Header
	written         int
}

type line struct {
	number int
	record subscription.Record
	err    error
}

// copy sends whatever lines are ready, so that a slow pipe's records are not held back.
func (p *lineProducer) copy(ctx context.Context, input io.Reader) error {
	lines := make(chan line, 4096)
	go p.scan(input, lines)
	for {
		var ready []line
		select {
		case <-ctx.Done():
			return errors.New("stopped by a signal")
		case first, more := <-lines:
			if !more {
				return nil
			}
			ready = append(ready, first)
		}
		for size := 0; len(lines) > 0 && size < int(produceSize); size += len(ready[len(ready)-1].record.Value) {
			ready = append(ready, <-lines)
		}
		if err := p.send(context.WithoutCancel(ctx), ready); err != nil {
			return err
		}
	}
}

func (p *lineProducer) send(ctx context.Context, lines []line) error {
	var records []subscription.Record
	for _, l := range lines {
		if l.err == nil {
			records = append(records, l.record)
		}
	}
	failures := p.cluster.Produce(ctx, p.topic, records)
	var first error
	for i, l := range lines {
		if l.err == nil && failures != nil {
			l.err = failures[i]
		}
		if l.err == nil {
			p.written++
		} else if first == nil {
			first = fmt.Errorf("line %d: %w", l.number, l.err)
		}
	}
	return first
}

// scan ends after the first line that has an error.
func (p *lineProducer) scan(input io.Reader, lines chan<- line) {
	defer close(lines)
	scanner := bufio.NewScanner(input)
	scanner.Buffer(nil, int(maxLine))
	number := 1
	for ; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		next := line{number: number, record: subscription.Record{Value: slices.Clone(scanner.Bytes()), Headers: p.headers}}
		next.record.Key, next.err = p.key(next.record.Value)
		if lines <- next; next.err != nil {
			return
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		lines <- line{number: number, err: fmt.Errorf("it is longer than %s", maxLine)}
	} else if err != nil {
		lines <- line{number: number, err: err}
	}
}

func (p *lineProducer) key(value []byte) ([]byte, error) {
	if p.keyField == "" {
		return nil, nil
	}
	fields, err := format.AppendObject(nil, connectors.View(value))
	if err != nil {
		return nil, err
	}
	for _, field := range fields {
		if field.Name == p.keyField && field.Value.Kind != connectors.Null {
			return field.Value.AppendText([]byte{}), nil
		}
	}
	return nil, fmt.Errorf("it has no field %q to take the key from", p.keyField)
}
