package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/apierr"
)

// DeleteGroup deletes a group of any type that has no members, with its offsets.
func DeleteGroup(ctx context.Context, t Transport, find GroupFinder, name string) error {
	g, err := find(ctx, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ChangeTimeout)
	defer cancel()
	switch err := Apply(ctx, t, g.Coordinator, &kmsg.DeleteGroupsRequest{Groups: []string{name}}); {
	case errors.Is(err, kerr.NonEmptyGroup):
		return apierr.Errorf(apierr.ErrConflict, "group %.250q has members: stop its consumers, and try again once it is empty", name)
	case errors.Is(err, kerr.GroupIDNotFound):
		return apierr.Errorf(apierr.ErrNotFound, "there is no group %.250q", name)
	default:
		return classify(err)
	}
}
