package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var errCredentials = errors.New("cannot get credentials")

// A source is a place that may have credentials.
type source struct {
	credentials.Provider
	name string
	// fault is given the error, if any, with which the source has yielded no keys. It returns what is
	// wrong with the source, or nil if nobody has set it up.
	fault func(error) error
}

// credentialSources leaves out the provider of roles unless something asks for one, since it falls back
// on the instance metadata service.
func credentialSources(instanceMetadata bool, getenv func(string) string) []source {
	halfOfAPair := func(names ...string) func(error) error {
		return func(error) error {
			for _, name := range names {
				if getenv(name) != "" {
					return fmt.Errorf("%s is set without its counterpart: set both %s and %s", name, names[0], names[1])
				}
			}
			return nil
		}
	}
	profileNamed := cmp.Or(getenv("AWS_PROFILE"), getenv("AWS_SHARED_CREDENTIALS_FILE")) != ""
	sources := []source{
		{new(credentials.EnvAWS), "the environment",
			halfOfAPair("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY", "AWS_SECRET_KEY")},
		{new(credentials.EnvMinio), "the environment",
			halfOfAPair("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "MINIO_ACCESS_KEY", "MINIO_SECRET_KEY")},
		{new(credentials.FileAWSCredentials),
			fmt.Sprintf("AWS profile %q", cmp.Or(getenv("AWS_PROFILE"), "default")), func(err error) error {
				if !profileNamed && isNoProfile(err) {
					return nil
				}
				return orNoKeys(err)
			}},
	}
	roles := []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"}
	for _, variable := range roles {
		if getenv(variable) != "" {
			return append(sources, source{new(credentials.IAM), "the role of " + variable, orNoKeys})
		}
	}
	if instanceMetadata {
		sources = append(sources, source{new(credentials.IAM), "the instance metadata service", orNoKeys})
	}
	return sources
}

func orNoKeys(err error) error { return cmp.Or(err, errors.New("it has no keys")) }

// isNoProfile reports whether the default profile has yielded no keys merely because it was never given any.
// The client has no error value for a missing section or home directory.
func isNoProfile(err error) bool {
	if err == nil || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), `section "default" does not exist`) {
		return true
	}
	_, noHome := os.UserHomeDir()
	return noHome != nil && noHome.Error() == err.Error()
}

// chain takes credentials from the first source that has any. Where the client's own chain would go on
// unsigned, it fails with the faults of the sources. Requests go unsigned only if no source is set up.
type chain struct {
	sources  []source
	current  credentials.Provider // the client's lock guards it
	unsigned atomic.Bool
}

func (c *chain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	var faults []string
	for _, s := range c.sources {
		value, err := s.RetrieveWithCredContext(cc)
		if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
			c.current = s.Provider
			c.unsigned.Store(false)
			return value, nil
		}
		if err := s.fault(err); err != nil {
			faults = append(faults, fmt.Sprintf("from %s: %v", s.name, err))
		}
	}
	switch {
	case len(faults) > 0:
		return credentials.Value{}, fmt.Errorf("%w %s", errCredentials, strings.Join(faults, "; nor "))
	case c.current != nil:
		return credentials.Value{}, fmt.Errorf("%w: those that were in use are gone: put them back", errCredentials)
	}
	c.unsigned.Store(true)
	return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
}

func (c *chain) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

func (c *chain) IsExpired() bool { return c.current == nil || c.current.IsExpired() }
