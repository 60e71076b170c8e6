package metadata

// Every node keeps all credentials in memory, and these bounds hold them to some 20 MB. Clients
// make salts of about 25 bytes.
const (
	MaxCredentials = 20_000
	MaxUserBytes   = 512
	MaxSaltBytes   = 256
)
