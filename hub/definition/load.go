package definition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// mostProblems are reported for one definition.
const mostProblems = 100

// Loader reads definitions for the connectors in a catalog.
type Loader struct {
	Catalog connectors.Catalog
	// Params come first for a variable, and may hold dates. The scheduling variables are next, and then Variables.
	Params    map[string]string
	Variables Variables
	// At is the time that scheduling variables come from. If it is zero, that is the time of loading.
	At When
	// Previous, if set, finds the definition whose secrets a masked one keeps.
	Previous func(name string) *Definition
	// Confine, if set, says whether a definition is of a user who is no admin, and gives that user's secrets.
	Confine func(name string) *Confinement
}

// Load reads files, and the .yaml and .yml files in folders. It reports every problem at once.
func (l Loader) Load(paths ...string) ([]*Definition, error) {
	var (
		all      []*Definition
		problems []error
	)
	for _, path := range paths {
		files, err := Files(path)
		problems = append(problems, err)
		for _, file := range files {
			definitions, err := l.loadFile(file)
			all, problems = append(all, definitions...), append(problems, err)
		}
	}
	return all, errors.Join(append(problems, CheckNames(all))...)
}

// CheckNames refuses two definitions with one name.
func CheckNames(all []*Definition) (err error) {
	places := map[string]string{}
	for _, d := range all {
		if first, taken := places[d.Name]; taken {
			err = errors.Join(err, fmt.Errorf("%s: the name %q is already used at %s", d.Place, d.Name, first))
		}
		places[d.Name] = d.Place
	}
	return err
}

// Files returns a file's own name, or a folder's .yaml and .yml files.
func Files(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		if extension := strings.ToLower(filepath.Ext(name)); (extension == ".yaml" || extension == ".yml") && name[0] != '.' {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, err
}

func (l Loader) loadFile(name string) ([]*Definition, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if err != nil {
		return nil, err
	}
	return l.Parse(name, text)
}

// Parse reads the definitions in one file's text.
func (l Loader) Parse(file string, text []byte) ([]*Definition, error) {
	if len(text) > int(maxFileSize) {
		return nil, fmt.Errorf("%s: a file of definitions may have at most %s", file, maxFileSize)
	}
	var (
		all      []*Definition
		problems []error
		expanded expansion
		when     = cmp.Or(l.At, Instant(time.Now()))
	)
	for documents := yaml.NewDecoder(bytes.NewReader(protectVariables(text))); ; {
		var root yaml.Node
		if err := documents.Decode(&root); errors.Is(err, io.EOF) {
			return all, errors.Join(problems...)
		} else if err != nil {
			return nil, syntaxError(file, err)
		}
		if root.Content[0].Tag == "!!null" {
			continue
		}
		if err := expanded.measure(file, &root, 0); err != nil {
			return nil, err
		}
		restoreVariables(&root)
		d, name := newDecoder(file, scope{params: l.Params, others: l.Variables}, &expanded), nameIn(root.Content[0])
		if l.Confine != nil {
			d.confine(l.Confine(name))
		}
		schedule := d.scheduleIn(root.Content[0])
		d.variables.at = schedule.runTime(when.Under(schedule))
		if l.Previous != nil {
			if previous := l.Previous(name); previous != nil {
				d.previous = previous.secretValues
			}
		}
		if definition := d.definition(root.Content[0], l.Catalog); len(d.problems) == 0 {
			definition.File, definition.Paths, definition.secretValues = file, d.paths, d.secretValues
			definition.Confinement, definition.Extent = d.confinement, d.extentOf(root.Content[0], definition.Source.Scans || definition.Source.Live != nil)
			definition.Schedule, definition.Scheduled, definition.TimeGiven, definition.loader = schedule, d.variables.at.instant, !l.At.IsZero(), &l
			definition.dated, definition.variables = d.variables.datedIn(&root), d.variables
			definition.Text, definition.Masked = d.spell(&root)
			all = append(all, definition)
		}
		problems = append(problems, d.secrets.RedactError(errors.Join(d.problems[:min(len(d.problems), mostProblems)]...)))
	}
}

// nameIn leaves what is wrong with the name to be reported later.
func nameIn(document *yaml.Node) string {
	for pair := range slices.Chunk(document.Content, 2) {
		if document.Kind == yaml.MappingNode && pair[0].Value == "name" {
			return resolveAlias(pair[1]).Value
		}
	}
	return ""
}

func syntaxError(file string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if located, ok := strings.CutPrefix(message, "line "); ok {
		return fmt.Errorf("%s:%s", file, located)
	}
	return fmt.Errorf("%s: %s", file, message)
}

// sections says where the hub's own keys belong.
var sections = func() map[string]string {
	homes := map[string]string{}
	for t, home := range map[reflect.Type]string{
		reflect.TypeFor[mapping.SourceSettings](): "source", reflect.TypeFor[TopicSettings](): "source",
		reflect.TypeFor[mapping.SinkSettings](): "sink", reflect.TypeFor[batch](): "batch",
		reflect.TypeFor[Job](): "job", reflect.TypeFor[Tolerance](): "dead_letters",
	} {
		for _, s := range settingsOf(t) {
			homes[s.key] = home
		}
	}
	return homes
}()

func (d *decoder) definition(node *yaml.Node, catalog connectors.Catalog) *Definition {
	var top document
	d.section(node, topLevel, reflect.ValueOf(&top))
	out := &Definition{Name: top.Name, Place: fmt.Sprintf("%s:%d", d.file, node.Line), InFlight: top.Batch.InFlight, MaxDeadInARow: top.DeadLetters.MaxInARow}
	if top.Source != nil {
		d.source(top.Source, catalog, &out.Source)
	}
	if top.Sink != nil {
		out.Rule = d.sink(top.Sink, catalog, &out.Sink, out.Source.NamesTables())
	}
	if out.Rule.Interval = cmp.Or(top.Batch.Interval, out.Rule.Interval); top.Batch.Size != nil {
		out.Rule.Size = *top.Batch.Size
	}
	if topic := out.Source.Topic; len(d.problems) == 0 && topic != nil && (topic.Topic == out.WritesTopic() || topic.Topic == DeadTopic(out.Name)) {
		d.problem(top.Source, "the connector would read topic %s, which it writes itself", topic.Topic)
	}
	if publishing := out.Publishing(); len(d.problems) == 0 && publishing.On && !out.Source.NamesTables() {
		d.problem(top.Sink, "sink: format is for the changes of tables, which only a database or a change format gives")
	} else if aside := publishing.Aside; aside == DeadTopic(out.Name) || aside != "" && (aside == ChangesTopic(out.Name) || out.Source.Topic != nil && aside == out.Source.Topic.Topic) {
		d.problem(top.Sink, "sink: %s is this connector's own topic", aside)
	}
	if len(d.problems) == 0 && out.Sink.Mapping.Create && len(out.Sink.Mapping.Columns) == 0 && !out.Source.NamesTables() {
		d.problem(top.Sink, "sink: create needs columns, each with its type")
	}
	if len(d.problems) == 0 && !out.Source.NamesTables() && (mapping.IsTemplate(out.Sink.Target) || out.Source.Mapping.Selects()) {
		d.problem(top.Source, "source: only a database or a change format names its tables, so tables, exclude and {table} have nothing to go by")
	}
	if err := out.checkPerTable(); len(d.problems) == 0 && err != nil {
		d.problem(top.Source, "source: %v", err)
	}
	if err := out.makeJob(&top); len(d.problems) == 0 && err != nil {
		d.problem(node, "%v", err)
	} else if job := cmp.Or(out.Job, out.Source.Live.copying()); len(d.problems) == 0 && job != nil {
		var ordered []string
		if out.Source.Live != nil {
			ordered = []string{"tables", "exclude"} // an order names its own, so adding one restarts no copy
		}
		job.Copies, job.Writes = d.fingerprint(node, ordered, "source", "steps", "sink"), d.fingerprint(node, nil, "sink")
	}
	if len(d.problems) == 0 {
		if err := out.makeTwoWay(top.TwoWay); err != nil {
			d.problem(node, "%v", err)
		}
	}
	d.steps(node, top.Steps, out)
	out.Secrets = d.secrets
	return out
}

// WritesTopic returns the topic that the definition's sink writes, or "".
func (d *Definition) WritesTopic() string {
	if d.Sink.Type == "topic" {
		return d.Sink.Target
	}
	return ""
}

// Publishing says how the sink gives changes to subscribers, if it does.
func (d *Definition) Publishing() connectors.Publishing {
	if publisher, is := d.Sink.Settings.(connectors.Publisher); is {
		return publisher.Publishing(d.Source.Live != nil)
	}
	return connectors.Publishing{}
}

// kind reads a section's type, and returns its index among the names or -1.
func (d *decoder) kind(node *yaml.Node, path string, names []string) int {
	if node.Kind != yaml.MappingNode {
		d.problem(node, "%s must be a mapping with a type", path)
		return -1
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value != "type" {
			continue
		}
		name := resolveAlias(pair[1]).Value
		at := slices.Index(names, name)
		if at < 0 {
			d.problem(pair[1], "there is no %s type %q; did you mean %q? The types are %s", path, name, Nearest(name, names), strings.Join(names, ", "))
		}
		return at
	}
	d.problem(node, "%s needs a type: one of %s", path, strings.Join(names, ", "))
	return -1
}

func (d *decoder) source(node *yaml.Node, catalog connectors.Catalog, out *Source) {
	names := []string{"topic"}
	for _, source := range catalog.Sources {
		names = append(names, source.Name)
	}
	var own reflect.Value
	switch at := d.kind(node, "source", names); {
	case at < 0:
		return
	case at == 0:
		out.Type, out.Topic = names[at], &TopicSettings{}
		own = reflect.ValueOf(out.Topic)
	default:
		out.Type, out.Bounded, out.Scans = names[at], catalog.Sources[at-1].Settings(), catalog.Sources[at-1].Scans
		own = reflect.ValueOf(out.Bounded)
		d.admit(node, "source", out.Type, own)
	}
	d.section(node, "source", reflect.ValueOf(&typeSetting{}), own, reflect.ValueOf(&out.Mapping))
}

func (d *decoder) sink(node *yaml.Node, catalog connectors.Catalog, out *Sink, namesTables bool) connectors.Rule {
	var names []string
	for _, sink := range catalog.Sinks {
		names = append(names, sink.Name)
	}
	at := d.kind(node, "sink", names)
	if at < 0 {
		return connectors.Rule{}
	}
	out.Type, out.Settings = names[at], catalog.Sinks[at].Settings()
	own := reflect.ValueOf(out.Settings)
	d.admit(node, "sink", out.Type, own)
	for _, s := range settingsOf(own.Type().Elem()) {
		if namesTables && s.is("target") && (s.key == "table" || s.key == "index") {
			node = withSourceNames(node, s.key)
		}
	}
	d.section(node, "sink", reflect.ValueOf(&typeSetting{}), own, reflect.ValueOf(&out.Mapping))
	for _, s := range settingsOf(own.Type().Elem()) {
		if s.is("target") {
			out.Target = own.Elem().FieldByIndex(s.Index).String()
		} else if key, ok := own.Elem().FieldByIndex(s.Index).Interface().([]string); ok && s.key == "key" {
			out.Key = key
		}
	}
	out.jobSize = catalog.Sinks[at].JobSize
	return catalog.Sinks[at].Rule
}

// withSourceNames makes a sink that names no table or index keep the source's names, and create the tables.
func withSourceNames(sink *yaml.Node, target string) *yaml.Node {
	given := map[string]bool{}
	for pair := range slices.Chunk(sink.Content, 2) {
		given[pair[0].Value] = true
	}
	filled := *sink
	for _, pair := range [][2]string{{target, "{table}"}, {"create", "true"}} {
		if !given[target] && !given[pair[0]] && (target == "table" || pair[0] == target) { // a search server makes its own
			filled.Content = append(slices.Clip(filled.Content),
				&yaml.Node{Kind: yaml.ScalarNode, Value: pair[0]}, &yaml.Node{Kind: yaml.ScalarNode, Value: pair[1], Line: sink.Line})
		}
	}
	return &filled
}
