package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sinkhub/sinkhub/connectors"
)

// Registrar gives a writer's schemas their IDs.
type Registrar struct{ client *sr.Client }

// NewRegistrar makes no request.
func NewRegistrar(settings *Settings) (*Registrar, error) {
	client, err := settings.client()
	return &Registrar{client}, err
}

// Register adds an Avro schema to a subject unless it is there, and returns what its records start with.
func (r *Registrar) Register(ctx context.Context, subject, schema string) (header []byte, err error) {
	id, err := r.client.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, -1, -1)
	if err == nil {
		return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), nil
	}
	reply, answered := errors.AsType[*sr.ResponseError](err)
	err = fmt.Errorf("registering a schema under the subject %s: %w", subject, err)
	switch {
	case !answered || reply.StatusCode >= http.StatusInternalServerError || reply.StatusCode == http.StatusTooManyRequests:
		return nil, err
	case reply.StatusCode == http.StatusConflict:
		err = fmt.Errorf("%w; the table has changed in a way that the subject forbids, so set its compatibility to NONE", err)
	}
	return nil, connectors.TargetFault(err)
}
