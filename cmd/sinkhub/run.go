package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sinkhub/sinkhub/connectors/stdout"
	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/datadir"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "run PATH…", Short: "Run connectors until they have caught up, then exit", Args: cobra.MinimumNArgs(1),
		Long: "Run connectors until they have caught up with the end as it stood at the start.\n" +
			"Progress is kept, so a second run takes only what is new.\n" +
			"A job resumes its unfinished run, or else makes a new one.\n" +
			"Exits 0 when done, 1 on failure, 2 for a wrong definition, and 3 if rows were set aside.",
	}
	var outside brokerFlags
	flags := command.Flags()
	outside.register(flags)
	files, memory := addTimedDefinitionFlags(command), addMemoryFlag(command)
	dataDir := flags.String("data-dir", "", "`directory` for the embedded broker's topics (default "+datadir.Default+" beside the definitions)")
	patience := flags.Duration("give-up-after", 30*time.Second, "how long a connector may fail before the run gives it up")
	anew := flags.Bool("anew", false, "start each job's run afresh, and leave what an unfinished one has written, though rows may then be stored twice")
	asJSON := flags.Bool("json", false, "print the summary as JSON")

	command.RunE = runs(func(ctx context.Context, out io.Writer, paths []string) error {
		definitions, err := files.load(paths, false)
		if err != nil {
			return err
		} else if *patience <= 0 {
			return misuse("--give-up-after must be more than 0")
		}
		options := hub.Options{Definitions: definitions, Instance: runInstance(), Memory: memory.apply(), Logger: logger, Anew: *anew}
		locator := "--brokers " + strings.Join(outside.brokers, ",")
		if len(outside.brokers) > 0 {
			if options.Cluster, err = outside.connect(outside.brokers); err != nil {
				return err
			}
			defer options.Cluster.Close()
		} else {
			n, err := openPrivateNode(cmp.Or(*dataDir, besideDefinitions(paths[0])))
			if err != nil {
				return err
			}
			defer n.close()
			options.Cluster, locator = n.cluster, "--data-dir "+shellWord(n.dir.Path)
		}

		h := hub.New(options)
		hideBar := showProgress(h)
		summaries := h.Run(ctx, *patience)
		hideBar()
		if out = summaryOutput(out, definitions); *asJSON {
			err = printJSON(out, summaries)
		} else {
			err = printSummaries(out, summaries)
			suggest(definitions, summaries, locator)
		}
		return cmp.Or(err, endOfRun(summaries))
	})
	return command
}

func runInstance() string {
	host, _ := os.Hostname()
	return "run-" + subscription.Digest(host)
}

// summaryOutput keeps a summary out of the rows that a sink prints.
func summaryOutput(out io.Writer, definitions []*definition.Definition) io.Writer {
	for _, d := range definitions {
		if sink, is := d.Sink.Settings.(*stdout.Settings); is && sink.Print {
			return os.Stderr
		}
	}
	return out
}

func besideDefinitions(path string) string {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		path = filepath.Dir(path)
	}
	return filepath.Join(path, datadir.Default)
}

// showProgress draws a bar while standard error is a terminal.
func showProgress(h *hub.Hub) (hide func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionShowIts(), progressbar.OptionSetItsString("records"), progressbar.OptionSetWidth(24))
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-tick:
				// A full bar draws no more, and a later connector may add to the total.
				if done, expected := h.Done(); done < expected {
					bar.ChangeMax64(expected)
					_ = bar.Set64(done)
				}
			case <-stop:
				_ = bar.Clear()
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func printSummaries(out io.Writer, summaries []hub.Summary) error {
	table := newTable(out)
	for _, s := range summaries {
		fmt.Fprintf(table, "%s:\tread %d\t= delivered %d\t+ filtered %d\t+ dead %d", s.Name, s.Read, s.Delivered, s.Filtered, s.Dead)
		if run := s.Run; run != nil {
			took := run.End.Sub(run.Start)
			fmt.Fprintf(table, "\t%s in %s, %.0f rows/s", humanize.IBytes(uint64(run.Bytes)), took.Round(10*time.Millisecond), float64(run.Read)/took.Seconds())
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

func endOfRun(summaries []hub.Summary) error {
	var ending error
	for _, s := range summaries {
		for _, kept := range s.Kept {
			fmt.Fprintf(os.Stderr, "%s: %s\n  `sinkhub delete %[1]s PATH` does that too.\n", s.Name, kept)
		}
		if s.Error != "" {
			fmt.Fprintf(os.Stderr, "sinkhub: %s failed: %s\n", s.Name, s.Error)
			ending = exit{code: exitFailed}
		} else if s.Dead > 0 && ending == nil {
			ending = exit{code: exitDeadLetters}
		}
	}
	return ending
}

// suggest prints commands that show what a run did.
func suggest(definitions []*definition.Definition, summaries []hub.Summary, locator string) {
	program := shellWord(os.Args[0])
	if strings.Contains(program, "go-build") {
		program = "go run ./cmd/sinkhub"
	}
	var targets, topics []string
	for i, d := range definitions {
		if summaries[i].Error != "" {
			return
		}
		if local, ok := d.Sink.Settings.(interface{ Inspect() []string }); ok {
			targets = append(targets, shellCommand(local.Inspect()))
		}
		if summaries[i].Dead > 0 {
			topics = append(topics, fmt.Sprintf("%s tail %s --json %s", program, definition.DeadTopic(d.Name), locator))
		}
		if topic := d.WritesTopic(); topic != "" {
			topics = append(topics, fmt.Sprintf("%s tail %s -n 3 %s", program, topic, locator))
		}
	}
	next := append(append(targets, topics...), program+" status "+locator)
	fmt.Fprintf(os.Stderr, "\nTry next:\n  %s\n", strings.Join(next, "\n  "))
}

func shellCommand(words []string) string {
	here, _ := os.Getwd()
	for i, word := range words {
		words[i] = shellWord(strings.TrimPrefix(word, here+string(filepath.Separator)))
	}
	return strings.Join(words, " ")
}

func shellWord(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_./:,") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
