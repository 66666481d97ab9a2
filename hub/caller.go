package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// Caller is who asks the hub for something.
type Caller struct {
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
}

// Admin is whoever has the admin token.
var Admin = Caller{Name: "admin", Admin: true}

// ErrForbidden says that the caller may not do this.
var ErrForbidden = errors.New("not allowed")

type callerKey struct{}

// As makes ctx act for a caller. A context that acts for nobody is allowed nothing.
func As(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns whom ctx acts for.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// mayUse says whether the caller may see and act on a connector.
func (h *Hub) mayUse(ctx context.Context, c *connector) error {
	caller, name := CallerOf(ctx), c.definition.Name
	if caller.Admin || caller.Name != "" && h.holderOf(name) == caller.Name && (c.stored == nil || c.stored.Confined) {
		return nil
	}
	return fmt.Errorf("%w: connector %s is not yours", ErrForbidden, name)
}

// mayRead says whether the caller may see a topic and its records.
func (h *Hub) mayRead(ctx context.Context, topic string) error {
	if caller := CallerOf(ctx); !caller.Admin && h.checkOwns(caller.Name, topic) != nil {
		return fmt.Errorf("%w: topic %s is not yours", ErrForbidden, topic)
	}
	return nil
}

// mayDefine says whether the caller may run a definition.
func (h *Hub) mayDefine(ctx context.Context, d *definition.Definition) error {
	caller, holder, user := CallerOf(ctx), h.holderOf(d.Name), confinedTo(d)
	switch {
	case caller.Admin && user == "" && holder == "":
		if d.Source.Live != nil {
			return h.mayReach(d)
		}
		return nil
	case user == "" || holder != "" && holder != user || !caller.Admin && user != caller.Name:
		return fmt.Errorf("%w: the name %s is someone else's", ErrForbidden, d.Name)
	case holder == "":
		if err := h.checkNameIsFree(ctx, d.Name); err != nil {
			return err
		}
	}
	if err := h.mayReach(d); err != nil && !errors.Is(err, subscription.ErrNoTopic) {
		return err
	}
	if topic := d.WritesTopic(); topic != "" {
		if err := h.mayWrite(user, topic); err != nil {
			return err
		}
	}
	// The user could point the admin's secret elsewhere by changing one of their own.
	if caller.Admin && h.keepsAdminSecret(d) && len(secretsIn(d.Text)) > 0 {
		return fmt.Errorf("%w: %s is %s's, so it cannot hold both a secret that an admin wrote and variables that %[3]s sets", ErrBadRequest, d.Name, user)
	}
	return nil
}

// mayReach says whether a definition's owner has the topic that it reads.
func (h *Hub) mayReach(d *definition.Definition) error {
	if d.Source.Live != nil && !d.IsCopy() {
		return h.mayCapture(context.Background(), d)
	} else if d.Confinement == nil || d.Source.Topic == nil {
		return nil
	}
	return h.checkOwns(d.Confinement.User, d.Source.Topic.Topic)
}

func confinedTo(d *definition.Definition) string {
	if d.Confinement == nil {
		return ""
	}
	return d.Confinement.User
}

// loaderFor reads a caller's definitions. One that is a user's stays confined, whoever edits it.
func (h *Hub) loaderFor(caller Caller) definition.Loader {
	loader := h.loader
	loader.Confine = func(name string) *definition.Confinement {
		if !caller.Admin {
			return h.confinement(caller.Name)
		} else if holder := h.holderOf(name); holder != "" {
			return h.confinement(holder)
		}
		return nil
	}
	return loader
}

// parseStored reads a stored definition with the reach that it was stored with.
func (h *Hub) parseStored(stored storedDefinition) ([]*definition.Definition, error) {
	loader := h.loader
	if stored.Confined {
		if _, exists := h.account(stored.Owner); !exists {
			return nil, errors.New(ownerRemoved(stored.Owner))
		}
		loader = h.loaderFor(Caller{Name: stored.Owner})
	}
	return loader.Parse(stored.File, []byte(stored.Text))
}

// keepsAdminSecret reports whether an admin's edit of a user's definition leaves in it a secret that the user did not write.
func (h *Hub) keepsAdminSecret(d *definition.Definition) bool {
	var known []string
	if c := h.lookUp(d.Name); c != nil && c.stored != nil && !c.stored.AdminSecret {
		known = c.definition.WrittenSecrets()
	}
	return d.Confinement != nil && slices.ContainsFunc(d.WrittenSecrets(), func(secret string) bool { return !slices.Contains(known, secret) })
}

// audit records a change and who made it.
func (h *Hub) audit(ctx context.Context, what, subject string, details ...any) {
	h.logger.Info(what, append([]any{"name", subject, "by", CallerOf(ctx).Name}, details...)...)
}
