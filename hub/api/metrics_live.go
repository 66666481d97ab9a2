package api

import "github.com/sinkhub/sinkhub/hub"

// measuredTables bounds how many of a connector's tables have samples: the most delayed.
const measuredTables = 20

// live gives the metrics of connectors that follow a change log. They are the same on each node.
func (e *exposition) live(statuses []hub.Status) {
	each := func(name, help string, give func(live *hub.LiveStatus, sample func(value float64, labels ...string))) {
		name = "sinkhub_live_" + name
		e.family(name, help)
		for _, s := range statuses {
			if s.Live != nil {
				give(s.Live, func(value float64, labels ...string) {
					e.sample(name, value, append([]string{"connector", s.Name}, labels...)...)
				})
			}
		}
	}
	// A log's name is an address, which needs a token, so the logs are added up. One that is unknown hides the sum.
	ofLogs := func(name, help string, value func(hub.LogStatus) *int64) {
		each(name, help, func(live *hub.LiveStatus, sample func(float64, ...string)) {
			var sum int64
			for _, log := range live.Logs {
				if value(log) == nil {
					return
				}
				sum += *value(log)
			}
			if len(live.Logs) > 0 {
				sample(float64(sum))
			}
		})
	}
	ofTables := func(name, help string, value func(hub.TableStatus) float64) {
		each(name, help, func(live *hub.LiveStatus, sample func(float64, ...string)) {
			for _, table := range live.Tables[:min(len(live.Tables), measuredTables)] {
				if table.DelaySeconds != nil {
					sample(value(table), "table", table.Name)
				}
			}
		})
	}
	each("stage", "1 for the stage that the connector is in.", func(live *hub.LiveStatus, sample func(float64, ...string)) {
		for _, stage := range []hub.Stage{hub.Starting, hub.Copying, hub.CatchingUp, hub.Following, hub.Lost} {
			sample(oneIf(live.Stage == stage), "stage", string(stage))
		}
	})
	each("copied_rows", "Rows of the copy under way that are done.", func(live *hub.LiveStatus, sample func(float64, ...string)) { sample(float64(live.Done)) })
	each("expected_rows", "About how many rows that copy has.", func(live *hub.LiveStatus, sample func(float64, ...string)) { sample(float64(live.Expected)) })
	ofLogs("behind_bytes", "Bytes of the source's log that are not captured.", func(log hub.LogStatus) *int64 { return log.Behind })
	ofLogs("held_bytes", "Bytes of log that the source keeps for the connector's slot.", func(log hub.LogStatus) *int64 { return log.Held })
	ofTables("table_pending_changes", "Captured changes past the sync point, for the most delayed tables.", func(t hub.TableStatus) float64 { return float64(t.Pending) })
	ofTables("table_delay_seconds", "Time since the first of those was committed.", func(t hub.TableStatus) float64 { return *t.DelaySeconds })
}
