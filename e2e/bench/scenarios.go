package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

var scenarios = []struct {
	name    string
	measure func(b *bench, name string)
}{
	{"Orders to MariaDB", func(b *bench, name string) { b.toDatabase(name, b.mariaDB, 2.4) }},
	{"Orders to PostgreSQL", func(b *bench, name string) { b.toDatabase(name, b.postgreSQL, 6) }},
	{"Updates to MariaDB", func(b *bench, name string) { row(name, b.intoTable(b.updates(), b.mariaDB()), "", "", true) }},
	{"Updates to PostgreSQL", func(b *bench, name string) { row(name, b.intoTable(b.updates(), b.postgreSQL()), "", "", true) }},
	{"Canal JSON to MariaDB", func(b *bench, name string) { row(name, b.intoTable(b.canal(), b.mariaDB()), "", "", true) }},
	{"Canal JSON to PostgreSQL", func(b *bench, name string) { row(name, b.intoTable(b.canal(), b.postgreSQL()), "", "", true) }},
	{"Orders to files", (*bench).toFiles},
	{"Orders to OpenSearch", (*bench).toOpenSearch},
	{"Orders to discard", (*bench).toDiscard},
	{"Orders to the OSS stand-in", (*bench).toOSS},
	{"Orders to the MaxCompute stand-in", (*bench).maxCompute},
	{"Base+Log merge on PostgreSQL", (*bench).merges},
	{"Verify on PostgreSQL", func(b *bench, name string) { b.verify(name, b.postgreSQL()) }},
	{"Verify on MariaDB", func(b *bench, name string) { b.verify(name, b.mariaDB()) }},
	{"Ten times the orders to PostgreSQL", (*bench).tenfold},
	{"Copy from MariaDB to MariaDB", func(b *bench, name string) { b.copyTable(name, b.mariaDBCopier()) }},
	{"Copy from PostgreSQL to PostgreSQL", func(b *bench, name string) { b.copyTable(name, b.postgreSQLCopier()) }},
	{"Ten times the copy on MariaDB", func(b *bench, name string) { b.copyTenfold(name, b.mariaDBCopier()) }},
	{"Ten times the copy on PostgreSQL", func(b *bench, name string) { b.copyTenfold(name, b.postgreSQLCopier()) }},
	{"Live backlog from MariaDB", func(b *bench, name string) { b.backlog(name, b.loggedMariaDB()) }},
	{"Live backlog from PostgreSQL", func(b *bench, name string) { b.backlog(name, b.loggedPostgreSQL()) }},
	{"Live delay from MariaDB", func(b *bench, name string) { b.liveDelay(name, b.loggedMariaDB()) }},
	{"Live delay from PostgreSQL", func(b *bench, name string) { b.liveDelay(name, b.loggedPostgreSQL()) }},
	{"Live, 500 tables from MariaDB", func(b *bench, name string) { b.manyTables(name, b.loggedMariaDB()) }},
	{"Live, 500 tables from PostgreSQL", func(b *bench, name string) { b.manyTables(name, b.loggedPostgreSQL()) }},
	{"Live, one transaction from MariaDB", func(b *bench, name string) { b.oneTransaction(name, b.loggedMariaDB()) }},
	{"Live, one transaction from PostgreSQL", func(b *bench, name string) { b.oneTransaction(name, b.loggedPostgreSQL()) }},
	{"MariaDB goes down after the first batch", (*bench).outage},
	{"Delay from produce to row", (*bench).delay},
	{"Durable produce", (*bench).produce},
	{"DataHub's SDK to one shard", (*bench).dataHub},
	{"Three nodes to a target that is slow per connection", (*bench).threeNodes},
	{"Idle", (*bench).idle},
}

// bench is a hub that serves only as the broker, for sinkhub and its peer alike.
type bench struct {
	*lifetime
	records, storedGB int
	bento, profiles   string
	project           *harness.Project
	broker            *harness.Broker
	topics            map[string]bool
	connectors        int
}

func newBench(records int, bento string, storedGB int) *bench {
	b := &bench{lifetime: &lifetime{}, records: records, bento: bento, storedGB: storedGB, topics: map[string]bool{}}
	b.project = harness.NewProject(b)
	b.broker = harness.Connect(b, b.project.Serve(nil).Brokers[0], kgo.ProducerBatchCompression(kgo.NoCompression()))
	return b
}

func (b *bench) newName() string {
	b.connectors++
	return fmt.Sprint("bench", b.connectors)
}

// run prepares a new connector with default settings.
func (b *bench) run(w workload, sink string, flags ...string) *exec.Cmd {
	name := b.newName()
	file := b.project.Define(harness.Definition{Name: name, Topic: w.topic, Source: "format: " + w.format, Sink: sink})
	return b.profiled(b.project.Command(append([]string{"run", "--brokers", b.broker.Addr, file}, flags...)...), name)
}

func (b *bench) profiled(command *exec.Cmd, name string) *exec.Cmd {
	if b.profiles != "" {
		command.Env = append(command.Env, b.profileSetting(name))
	}
	return command
}

func (b *bench) profileSetting(name string) string {
	return "SINKHUB_CPU_PROFILE=" + filepath.Join(b.profiles, name+".prof")
}

func (b *bench) drain(w workload, sink string) measurement {
	command := b.run(w, sink)
	syscall.Sync() // so that what came before is not written out during the run
	m := measure(b, command, 0)
	m.rows = w.records
	return m
}
