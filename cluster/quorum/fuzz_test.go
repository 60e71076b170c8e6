package quorum

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// FuzzLogFile reads a metadata log with any bytes. With seal, its frames get true checksums, so that
// what is behind those is reached as well.
func FuzzLogFile(f *testing.F) {
	data, _ := sampleLog(f)
	f.Add(data, false)
	f.Add(data, true)
	f.Add(append(bytes.Clone(data), make([]byte, 100)...), false)
	f.Fuzz(func(t *testing.T, data []byte, seal bool) {
		data = bytes.Clone(data)
		for rest := data; seal && len(rest) >= frameHead; {
			size := min(binary.BigEndian.Uint32(rest), uint32(len(rest)-frameHead))
			crc := headCRC(int64(len(data)-len(rest)), size)
			binary.BigEndian.PutUint32(rest, size)
			binary.BigEndian.PutUint32(rest[4:], crc)
			binary.BigEndian.PutUint32(rest[8:], extendCRC(crc, rest[frameHead:][:size]))
			rest = rest[frameHead+size:]
		}
		c, err := parse(data)
		if err != nil || c == nil {
			return
		}
		for i, e := range c.update.entries {
			if i > 0 && e.GetIndex() != c.update.entries[i-1].GetIndex()+1 {
				t.Fatalf("entry %d follows %d", e.GetIndex(), c.update.entries[i-1].GetIndex())
			}
		}
	})
}
