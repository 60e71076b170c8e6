package s3

// These are for the tests that import objstore, which imports this package.
var WithoutCredentials, OpenMock = withoutCredentials, openMock

const Attempts = attempts
