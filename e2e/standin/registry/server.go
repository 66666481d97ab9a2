// Package registry stands in for Confluent's Schema Registry: the two calls that a consumer makes
// and the one that a producer does, with the documented replies and error codes.
package registry

import (
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/linkedin/goavro/v2"
)

// Reference names another subject's schema.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// Schema is one version of a subject.
type Schema struct {
	Subject string `json:"-"`
	// Type is PROTOBUF or JSON, and empty for Avro.
	Type       string      `json:"schemaType,omitempty"`
	Text       string      `json:"schema"`
	References []Reference `json:"references,omitempty"`
	// Deleted is a soft delete: the version is then found only by its ID or with deleted=true.
	Deleted bool `json:"-"`
}

// Server is a running registry.
type Server struct {
	*httptest.Server
	// Requests counts every request.
	Requests atomic.Int64
	// FailWith, unless it is 0, is the status of every reply.
	FailWith atomic.Int64

	mutex   sync.Mutex
	schemas []Schema
}

// Start serves plain HTTP, with no login, until the test ends.
func Start(t testing.TB) *Server {
	s := newServer(t, "")
	s.Start()
	return s
}

// StartTLS serves HTTPS to requests that have this Authorization header. It returns its certificate as PEM.
func StartTLS(t testing.TB, authorization string) (s *Server, certificate string) {
	s = newServer(t, authorization)
	s.StartTLS()
	return s, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

func newServer(t testing.TB, authorization string) *Server {
	s, routes := &Server{}, http.NewServeMux()
	routes.HandleFunc("GET /schemas/ids/{id}", s.byID)
	routes.HandleFunc("GET /subjects/{subject}/versions/{version}", s.byVersion)
	routes.HandleFunc("POST /subjects/{subject}/versions", s.register)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, 404, "HTTP 404 Not Found")
	})
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if status := int(s.FailWith.Load()); status != 0 {
			refuse(w, status, status*100+1, http.StatusText(status))
		} else if r.Header.Get("Authorization") != authorization {
			refuse(w, http.StatusUnauthorized, 401, "Unauthorized")
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// Add registers a subject's next version and returns its ID.
func (s *Server) Add(schema Schema) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.schemas = append(s.schemas, schema)
	return len(s.schemas)
}

// Frame puts a schema's ID before a body.
func Frame(id int, body ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// Schemas lists what is registered. Each one's ID is its place, from 1.
func (s *Server) Schemas() []Schema {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.schemas)
}

// register checks that a schema is Avro, and not that it is compatible with the subject's others.
func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	schema := Schema{Subject: r.PathValue("subject")}
	err := json.NewDecoder(r.Body).Decode(&schema)
	if err == nil {
		_, err = goavro.NewCodec(schema.Text)
	}
	if err != nil {
		refuse(w, http.StatusUnprocessableEntity, 42201, "Invalid schema: "+err.Error())
		return
	}
	at := slices.IndexFunc(s.schemas, func(other Schema) bool { return other.Subject == schema.Subject && other.Text == schema.Text })
	if at < 0 {
		at, s.schemas = len(s.schemas), append(s.schemas, schema)
	}
	reply(w, http.StatusOK, map[string]int{"id": at + 1})
}

func (s *Server) byID(w http.ResponseWriter, r *http.Request) {
	if id, _ := strconv.Atoi(r.PathValue("id")); id >= 1 && id <= len(s.schemas) {
		reply(w, http.StatusOK, s.schemas[id-1])
	} else {
		refuse(w, http.StatusNotFound, 40403, "Schema not found")
	}
}

func (s *Server) byVersion(w http.ResponseWriter, r *http.Request) {
	versions := slices.DeleteFunc(slices.Clone(s.schemas), func(schema Schema) bool { return schema.Subject != r.PathValue("subject") })
	switch version, _ := strconv.Atoi(r.PathValue("version")); {
	case len(versions) == 0:
		refuse(w, http.StatusNotFound, 40401, "Subject not found")
	case version < 1 || version > len(versions) || versions[version-1].Deleted && r.FormValue("deleted") != "true":
		refuse(w, http.StatusNotFound, 40402, "Version not found")
	default:
		reply(w, http.StatusOK, versions[version-1])
	}
}

func refuse(w http.ResponseWriter, status, code int, message string) {
	reply(w, status, map[string]any{"error_code": code, "message": message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
