package targets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

// WebhookRecord is one record as the http sink posts it.
type WebhookRecord struct {
	ID, Op, Version string
	Data            json.RawMessage
}

// Webhook is an endpoint that keeps what it is sent. It answers 422 to a request that holds contract.RefusedNote.
type Webhook struct {
	mutex   sync.Mutex
	records []WebhookRecord
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var batch struct{ Records []WebhookRecord }
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || json.Unmarshal(body, &batch) != nil:
		http.Error(w, "not a JSON post", http.StatusUnsupportedMediaType)
	case bytes.Contains(body, []byte(contract.RefusedNote)):
		http.Error(w, "bad note", http.StatusUnprocessableEntity)
	default:
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.records = append(h.records, batch.Records...)
	}
}

// Records returns what has been taken, in order and with its repeats.
func (h *Webhook) Records() []WebhookRecord {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.records)
}

// rows gives each record with its origin or, if keyed, what is left once they are applied in order.
func (h *Webhook) rows(keyed bool) (rows []contract.Row, err error) {
	latest := map[string]contract.Row{}
	for _, record := range h.Records() {
		read, err := contract.ReadJSON(record.Data)
		if err != nil {
			return nil, err
		}
		switch row, id := read[0], read[0]["id"]; {
		case !keyed:
			origin := contract.Zip([]string{"_incarnation", "_partition", "_offset", "_row"}, [][]string{strings.Split(record.ID, ":")})
			maps.Copy(row, origin[0])
			rows = append(rows, row)
		case record.Op == "delete":
			delete(latest, id)
		case latest[id] == nil:
			latest[id] = row
		default:
			maps.Copy(latest[id], row)
		}
	}
	return slices.AppendSeq(rows, maps.Values(latest)), nil
}

// HTTP is the http sink on a Webhook.
func HTTP(keyed bool) contract.Sink {
	return contract.Sink{Keyed: keyed, Networked: true, Refuses: true, Setup: func(t *testing.T, _ *harness.Broker) contract.Target {
		hook, key := &Webhook{}, ""
		if keyed {
			key = "key: [id]"
		}
		server := httptest.NewServer(hook)
		t.Cleanup(server.Close)
		return contract.Target{
			Addr:     server.Listener.Addr().String(),
			Settings: func(addr string) string { return fmt.Sprintf(`type: http, url: "http://%s/hook", %s`, addr, key) },
			Read:     func() ([]contract.Row, error) { return hook.rows(keyed) },
		}
	}}
}
