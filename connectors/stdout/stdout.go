// Package stdout is a sink that prints rows.
package stdout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Sink is the `stdout` sink.
var Sink = connectors.SinkType{
	Name:     "stdout",
	Summary:  "Prints each row as a line of cells.",
	Rule:     connectors.Rule{Interval: time.Second, Size: 512 * connectors.KB},
	Settings: func() connectors.SinkSettings { return &Settings{} },
}

// Settings is the stdout sink's part of a definition.
type Settings struct {
	Delimiter   string `yaml:"delimiter" default:"tab" help:"What goes between cells."`
	NullText    string `yaml:"null_text" default:"null" help:"How null is spelled."`
	BytesAsText bool   `yaml:"bytes_as_text" help:"Print bytes that are UTF-8 as that text, not in base64."`
	Print       bool   `yaml:"print" default:"true" help:"With false, rows are counted and dropped."`
}

// Validate checks that the settings keep each row on one line.
func (s *Settings) Validate() error {
	if strings.ContainsAny(s.Delimiter+s.NullText, "\r\n") {
		return errors.New("delimiter and null_text cannot hold a line break")
	}
	return nil
}

// MixesTables implements connectors.Mixer.
func (*Settings) MixesTables() {}

// Open implements connectors.SinkSettings.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	return &sink{Settings: *s, out: os.Stdout, declared: env.WithChangeColumns(env.Columns), logger: env.Logger}, nil
}

type sink struct {
	Settings
	out      io.Writer
	declared []connectors.Column
	logger   *slog.Logger
	warned   bool
	lines    []byte
}

func (s *sink) Describe(_ context.Context, name string) (*connectors.Table, error) {
	return &connectors.Table{Name: name, Columns: slices.Clone(s.declared), Open: len(s.declared) == 0, Ephemeral: true}, nil
}

// Write prints a batch in one call, so that no other's lines fall among its own.
func (s *sink) Write(_ context.Context, batch *connectors.Batch) error {
	if !s.Print {
		return nil
	}
	delimiter := format.Separator(s.Delimiter, "tab")
	s.lines = s.lines[:0]
	for _, row := range batch.Rows {
		for i, cell := range row.Cells {
			if i > 0 {
				s.lines = append(s.lines, delimiter...)
			}
			text := s.text(cell)
			if format.Splits(text, delimiter) {
				text = `"` + strings.ReplaceAll(strconv.Quote(text)[1:], delimiter, escaped(delimiter))
				s.warn(batch.Table.Columns[cell.Column].Name)
			}
			s.lines = append(s.lines, text...)
		}
		s.lines = append(s.lines, '\n')
	}
	if _, err := s.out.Write(s.lines); err != nil {
		return connectors.TargetFault(err)
	}
	return nil
}

func (s *sink) text(cell connectors.Value) string {
	switch {
	case cell.Kind == connectors.Null || cell.Kind == connectors.Absent:
		return s.NullText
	case cell.Kind == connectors.Bytes && s.BytesAsText && utf8.ValidString(cell.Text):
		return cell.Text
	}
	return cell.String()
}

func escaped(delimiter string) (text string) {
	for i := range len(delimiter) {
		text += fmt.Sprintf(`\x%02x`, delimiter[i])
	}
	return text
}

func (s *sink) warn(column string) {
	if !s.warned {
		s.warned = true
		s.logger.Warn("values with a line break or the delimiter are printed in quotes, with backslash escapes", "column", column)
	}
}

func (*sink) Close() error { return nil }
