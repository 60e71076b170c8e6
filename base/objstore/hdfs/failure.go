package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/kserve-broker/kserve/base/backoff"
)

// permanent marks a failure of this package's own finding that another attempt would repeat.
type permanent struct{ error }

func (e permanent) Unwrap() error { return e.error }

var errInvalidName = permanent{errors.New("that cannot name a file in HDFS: it must be a clean relative path without a colon")}

const (
	portRemedy     = "give the name node's RPC port, which is in fs.defaultFS or dfs.namenode.rpc-address and is often 8020"
	kerberosRemedy = "kserve does not support Kerberos: use a cluster with simple authentication, or another kind of store"
)

// explain adds the file and the remedy to the outcome of a call, and marks a failure that is retriable.
func (s *Store) explain(ctx context.Context, doing, name string, err error) error {
	if err == nil {
		return nil
	}
	exception, isException := errors.AsType[hdfsError](err)
	failures, noNameNode := errors.AsType[noActiveNameNode](err)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case noNameNode && slices.ContainsFunc(failures, nameNodeFailure.refusedLogin):
		err = errors.New("the name node refuses a simple login, as it does if it demands Kerberos. " + kerberosRemedy)
	case noNameNode && !s.sessions.answered.Load():
		// Until a name node has answered once, a failure to reach one is taken for a wrong URL.
		err = fmt.Errorf("%w: check that it runs, and %s", failures, portRemedy)
	case noNameNode:
		err = backoff.Retriable(fmt.Errorf("%w: if this lasts, check that one is active, and that the URL names them all", failures))
	case errors.As(err, new(permanent)), errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrInvalid):
	case isMissing(err):
		err = fs.ErrNotExist
	case errors.Is(err, fs.ErrPermission), isException && className(exception) == "AccessControlException":
		err = fmt.Errorf("%w for the user %q: give that user the directory %s, or name another user in HADOOP_USER_NAME",
			fs.ErrPermission, s.user, s.root)
	case isException:
		err = explainException(exception)
	case hdfs.IsErrWritePipelineFailed(err):
		err = backoff.Retriable(fmt.Errorf("a data node has failed (%w): see hdfs dfsadmin -report", err))
	default: // the network, a data node, or a failover in the middle of a listing
		err = backoff.Retriable(err)
	}
	return fmt.Errorf("%s %s%s: %w", doing, s.address, path.Join(s.root, name), err)
}

// hdfsError is a Java exception that a name node has sent.
type hdfsError interface {
	error
	hdfs.Error
}

func className(e hdfsError) string {
	return e.Exception()[strings.LastIndexAny(e.Exception(), ".$")+1:]
}

func explainException(e hdfsError) error {
	message, _, _ := strings.Cut(e.Message(), "\n") // A stack trace follows.
	message = strings.TrimSuffix(strings.TrimSpace(message), ".")
	switch class := className(e); {
	case class == "SafeModeException":
		return backoff.Retriable(errors.New("the name node is in safe mode: wait for it to leave, or see hdfs dfsadmin -safemode"))
	case strings.HasSuffix(class, "QuotaExceededException"), class == "QuotaByStorageTypeExceededException":
		return fmt.Errorf("%s: delete files, or raise the quota with hdfs dfsadmin -setQuota or -setSpaceQuota", message)
	case class == "RpcNoSuchProtocolException", strings.HasPrefix(message, "Unknown protocol"):
		return errors.New("the server is a part of Hadoop, but not a name node: " + portRemedy)
	case slices.Contains([]string{"RetriableException", "NotReplicatedYetException", "LeaseExpiredException", "RpcServerException"}, class),
		// A plain IOException in the middle of a file means that data nodes are missing, or that the name node has changed.
		class == "IOException" && slices.Contains([]string{"addBlock", "updateBlockForPipeline", "complete"}, e.Method()):
		return backoff.Retriable(fmt.Errorf("%s: %s", class, message))
	default:
		return fmt.Errorf("%s: %s", class, message)
	}
}

// isStandby goes by the text, which is all that the library passes on of this exception.
func isStandby(err error) bool {
	return err != nil && strings.Contains(err.Error(), "StandbyException")
}

type nameNodeFailure struct {
	address string
	err     error
}

// noActiveNameNode has a failure for each name node.
type noActiveNameNode []nameNodeFailure

func (e noActiveNameNode) Error() string {
	causes := make([]string, len(e))
	for i, f := range e {
		causes[i] = f.address + ": " + f.cause()
	}
	return "found no active name node (" + strings.Join(causes, "; ") + ")"
}

func (f nameNodeFailure) cause() string {
	if isStandby(f.err) {
		return "it is a standby"
	}
	if inner, ok := errors.AsType[*fs.PathError](f.err); ok {
		return inner.Err.Error()
	}
	return f.err.Error()
}

// refusedLogin goes by what the library says when a server answers the login, which needs no answer if it succeeds.
func (f nameNodeFailure) refusedLogin() bool { return f.cause() == "unexpected sequence number" }

// isMissing reports whether an error says that a file does not exist. For some calls, the library passes on the name
// node's exception instead of [fs.ErrNotExist].
func isMissing(err error) bool {
	exception, isException := errors.AsType[hdfsError](err)
	return errors.Is(err, fs.ErrNotExist) || isException && className(exception) == "FileNotFoundException"
}
