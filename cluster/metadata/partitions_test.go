package metadata

import (
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
)

// wide returns an image whose one topic has n partitions, all in leader epoch 0.
func wide(tb testing.TB, n int32) (*Image, UUID) {
	d, id := Empty().Edit(), NewUUID()
	err := d.Apply(&TopicSet{ID: id, Name: "t"})
	for i := int32(0); i < n && err == nil; i++ {
		err = d.Apply(&Partition{ID: PartitionID{id, i}, Replicas: []ids.Node{1}})
	}
	if err != nil {
		tb.Fatal(err)
	}
	return &d.Image, id
}

func TestADraftLeavesTheImagesBeforeAndBesideItAlone(t *testing.T) {
	const n = 2*chunkLen + 1
	image, id := wide(t, n)
	drafts := []*Draft{image.Edit(), image.Edit()}
	for i, d := range drafts {
		for _, index := range []int32{0, chunkLen, chunkLen + 1, n - 1, n} {
			if err := d.Apply(&Partition{ID: PartitionID{id, index}, Epoch: int32(i + 1)}); err != nil {
				t.Fatal(err)
			}
		}
	}
	for want, im := range []*Image{image, &drafts[0].Image, &drafts[1].Image} {
		sum := 0
		for p := range im.Partitions() {
			sum += int(p.Epoch)
		}
		if sum != 5*want || int(im.Topic(id).Len()) != n+min(want, 1) {
			t.Errorf("image %d has %d partitions, whose epochs add up to %d", want, im.Topic(id).Len(), sum)
		}
	}
}

func BenchmarkChangeEveryPartition(b *testing.B) {
	image, _ := wide(b, 100_000)
	for b.ReportAllocs(); b.Loop(); {
		d := image.Edit()
		for p := range image.Partitions() {
			if err := d.Apply(p); err != nil {
				b.Fatal(err)
			}
		}
	}
}
