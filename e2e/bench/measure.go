package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// measurement is one process from its start to its exit.
type measurement struct {
	rows         int
	elapsed, cpu time.Duration
	peakRSS      int64
}

func measure(t harness.T, command *exec.Cmd, exitCode int) (m measurement) {
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	start := time.Now()
	exited, err := servers.Spawn(command)
	harness.Must(t, err)
	for running := true; running; {
		select {
		case <-exited:
			running = false
		case <-time.After(20 * time.Millisecond):
			m.peakRSS = max(m.peakRSS, peakRSS(command.Process.Pid))
		}
	}
	state := command.ProcessState
	if state.ExitCode() != exitCode {
		t.Fatalf("%s: %s, want %d\n%s", command, state, exitCode, &output)
	}
	m.elapsed, m.cpu = time.Since(start), state.UserTime()+state.SystemTime()
	return m
}

// peakRSS reads the kernel's high-water mark, or gives 0 for a process that has ended.
// The figure in rusage would not do: a child inherits its parent's.
func peakRSS(pid int) int64 { return memory(pid, "VmHWM:") }

func memory(pid int, field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte(field))
	var kilobytes int64
	_, _ = fmt.Sscan(string(rest), &kilobytes)
	return kilobytes << 10
}

func (m measurement) rate() float64 { return float64(m.rows) / m.elapsed.Seconds() }

func (m measurement) String() string {
	text := thousands(m.rate()) + " rows/s"
	if m.cpu > 0 {
		text += fmt.Sprintf(", %.1f CPU-s, %d MB", m.cpu.Seconds(), m.peakRSS>>20)
	}
	return text
}

// cpuTime reads what a running process has used.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var spent time.Duration
		stat, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(stat), &spent)
		total += spent
	}
	return total
}

// coreShare is the percentage of a core that a process has used since it had used before.
func coreShare(pid int, before time.Duration, since time.Time) float64 {
	return 100 * (cpuTime(pid) - before).Seconds() / time.Since(since).Seconds()
}

// familyCPU is what a server has used, with its threads and children, ended or not.
func familyCPU(pid int) (total time.Duration) {
	const parent, firstTime, tick = 1, 11, 10 * time.Millisecond // the fields that follow the name
	processes, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, process := range processes {
		stat, _ := os.ReadFile(process)
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) == 0 || fields[parent] != strconv.Itoa(pid) && process != fmt.Sprintf("/proc/%d/stat", pid) {
			continue
		}
		for _, field := range fields[firstTime : firstTime+4] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

// row prints one line of the table. met is left out where there is no goal.
func row(measure string, figure, beside any, goal string, met bool) {
	verdict := map[bool]string{true: "yes", false: "**no**"}[met]
	if goal == "" {
		verdict = ""
	}
	fmt.Printf("| %s | %v | %v | %s | %s |\n", measure, figure, beside, goal, verdict)
}

func thousands(n float64) string { return humanize.Comma(int64(math.Round(n/1000)) * 1000) }
