package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// delay times each record from the moment that it was due to be produced until a query first sees it.
func (b *bench) delay(name string) {
	const perSecond, total = 10_000, 200_000
	db, project := b.mariaDB(), harness.NewProject(b)
	defer db.Server.Close()
	hub := project.Serve(nil, project.Define(harness.Definition{Name: "live", Sink: tableSink(db, db.Server.Addr), Batch: "interval: 100ms"}))
	defer hub.Kill()
	broker := harness.Connect(b, hub.Brokers[0])
	broker.CreateTopic("live", partitions)
	hub.Await("live", "idle", func(s harness.Status) bool { return s.State == "idle" })
	producer := broker.Client(kgo.ProducerLinger(5 * time.Millisecond))
	defer producer.Close()

	start := time.Now()
	due := func(id int) time.Time { return start.Add(time.Duration(id) * time.Second / perSecond) }
	go func() {
		for id := range total {
			time.Sleep(time.Until(due(id)))
			producer.Produce(context.Background(), &kgo.Record{Topic: "live", Partition: int32(id % partitions), Value: newOrder(id).json()}, nil)
		}
	}()
	delays := make([]time.Duration, total)
	for unseen := 0; unseen >= 0; unseen = slices.Index(delays, 0) {
		if time.Sleep(5 * time.Millisecond); time.Since(due(total)) > time.Minute {
			b.Fatalf("order %d has not arrived", unseen)
		}
		rows := harness.Rows(b, db.DB, fmt.Sprint("SELECT id FROM orders WHERE id >= ", unseen))
		now := time.Now()
		for _, cells := range rows {
			if id, _ := strconv.Atoi(cells[0]); delays[id] == 0 {
				delays[id] = now.Sub(due(id))
			}
		}
	}
	harness.Must(b, checkOrders(db.DB, total))
	slices.Sort(delays)
	p50, p99 := delays[total/2], delays[total*99/100]
	row(name+" in MariaDB, at 10,000 a second", fmt.Sprintf("p50 %d ms, p99 %d ms", p50.Milliseconds(), p99.Milliseconds()), "", "p99 under 250 ms", p99 < 250*time.Millisecond)
}

// produce compares kcat with writing and syncing the same bytes in pieces of librdkafka's batch size.
// With single orders kcat itself is the limit, so it is also given records of fifty.
func (b *bench) produce(name string) {
	for _, orders := range []int{1, 50} {
		b.produceRecordsOf(name, orders)
	}
}

func (b *bench) produceRecordsOf(name string, orders int) {
	const batchSize = 1_000_000
	var lines []byte
	for id := range b.records / orders * orders {
		if lines = append(lines, newOrder(id).json()...); (id+1)%orders == 0 {
			lines = append(lines, '\n')
		}
	}
	topic := b.newName()
	input := b.project.Path(b.project.Write("orders.jsonl", string(lines)))
	b.broker.CreateTopic(topic, partitions)
	syscall.Sync()
	kcat := measure(b, exec.Command(servers.Program(b, "kcat", "kcat"), "-P", "-b", b.broker.Addr, "-t", topic, "-X", "acks=all", "-l", input), 0)
	harness.Equal(b, "records", b.broker.Lag("nobody", topic), b.records/orders)

	file, err := os.Create(b.project.Path("synced"))
	harness.Must(b, err)
	defer file.Close()
	syscall.Sync()
	start := time.Now()
	for piece := range slices.Chunk(lines, batchSize) {
		_, err := file.Write(piece)
		harness.Must(b, errors.Join(err, file.Sync()))
	}
	rate := func(elapsed time.Duration) float64 { return float64(len(lines)>>20) / elapsed.Seconds() }
	hub, disk := rate(kcat.elapsed), rate(time.Since(start))
	row(fmt.Sprintf("%s with kcat, records of %d bytes", name, len(lines)/(b.records/orders)), fmt.Sprintf("%.0f MB/s; kcat itself took %.1f CPU-s in %.1f s", hub, kcat.cpu.Seconds(), kcat.elapsed.Seconds()),
		fmt.Sprintf("Write and fsync: %.0f MB/s; %.2f×", disk, hub/disk), "0.5×", hub/disk >= 0.5)
}

// idle starts a hub on a broker that holds much and was killed, and watches it do nothing.
func (b *bench) idle(name string) {
	const connectors, topics, watch = 200, 64, 30 * time.Second
	small := harness.NewProject(b)
	one := small.Serve(nil, small.Define(harness.Definition{Name: "one", Sink: "type: file, path: out"}))
	harness.Connect(b, one.Brokers[0]).CreateTopic("one", partitions)
	time.Sleep(watch / 2)
	resident := memory(one.PID(), "VmRSS:")
	row(name+", one connector", fmt.Sprintf("%d MB", resident>>20), "", "Under 50 MB", resident < 50<<20)
	one.Kill()

	project := harness.NewProject(b)
	hub := project.Serve(nil, ".")
	defer os.RemoveAll(filepath.Dir(hub.DataDir))
	defer hub.Kill()
	broker := harness.Connect(b, hub.Brokers[0], kgo.ProducerBatchCompression(kgo.NoCompression()))
	value := bytes.Repeat([]byte("x"), 8<<10)
	for topic := range topics {
		broker.CreateTopic(fmt.Sprint("t", topic), partitions)
		records := make([]*kgo.Record, b.storedGB<<30/topics/len(value))
		for i := range records {
			records[i] = &kgo.Record{Partition: int32(i % partitions), Value: value}
		}
		broker.Produce(fmt.Sprint("t", topic), records...)
	}
	for i := range connectors {
		project.Define(harness.Definition{Name: fmt.Sprint("c", i), Topic: fmt.Sprint("t", i%topics), Source: "start: latest", Sink: "type: file, path: out"})
	}
	var ready, running time.Duration
	for range 2 { // the first start makes the subscriptions
		hub.Kill()
		start := time.Now()
		hub.Start()
		ready = time.Since(start)
		harness.Eventually(b, func() error {
			groups, err := broker.Admin.ListGroups(broker.Context(), "Stable")
			return errors.Join(err, harness.Differ("groups of connectors, and of nodes", len(groups), connectors+1))
		})
		running = time.Since(start)
		time.Sleep(watch / 6)
	}
	start, before := time.Now(), cpuTime(hub.PID())
	time.Sleep(watch)
	share := coreShare(hub.PID(), before, start)
	row(fmt.Sprintf("%s, %d connectors, %d partitions, %d GB", name, connectors, topics*partitions, b.storedGB),
		fmt.Sprintf("%.1f%% of a core, %d MB", share, memory(hub.PID(), "VmRSS:")>>20), "", "Under 5%", share < 5)
	row("Start of that hub after `kill -9`", fmt.Sprintf("Serves in %.2f s; every connector has joined in %.2f s", ready.Seconds(), running.Seconds()),
		"", "Under 2 s", running < 2*time.Second)
}
