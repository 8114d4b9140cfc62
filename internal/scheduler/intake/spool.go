package intake

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/model/gltf"
)

// heldInMemory is the largest model that gets no file on the disk, since making and deleting one
// costs more than profiling such a model. It is the size of the buffer that each upload has anyway.
const heldInMemory = 32 << 10

// File is a spooled model. Closing it deletes it.
type File struct {
	dir string
	// held has its bytes until they outgrow heldInMemory, and onDisk from then on.
	held   []byte
	onDisk *os.File
	size   int64
	sha256 string
}

// Size returns its length in bytes.
func (f *File) Size() int64 { return f.size }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if f.onDisk != nil {
		return f.onDisk.ReadAt(p, offset)
	}
	return bytes.NewReader(f.held).ReadAt(p, offset)
}

// Write appends. Only the intake may call it.
func (f *File) Write(p []byte) (n int, err error) {
	f.size += int64(len(p))
	if f.size <= heldInMemory {
		f.held = append(f.held, p...)
		return len(p), nil
	}
	if f.onDisk == nil {
		f.onDisk, err = gltf.TempFile(f.dir)
		if err != nil {
			return 0, err
		}
		if _, err := f.onDisk.Write(f.held); err != nil {
			return 0, err
		}
		f.held = nil
	}
	return f.onDisk.Write(p)
}

// Close implements io.Closer.
func (f *File) Close() error {
	if f.onDisk == nil {
		return nil
	}
	return f.onDisk.Close()
}

// spool writes a file with fill.
func (in *Intake) spool(fill func(io.Writer) error) (*File, error) {
	f := &File{dir: in.config.Disk.Dir}
	filled := false
	defer func() {
		if !filled {
			_ = f.Close() // it has no name, and will not be read
		}
	}()
	sum := sha256.New()
	if err := fill(io.MultiWriter(f, sum)); err != nil {
		return nil, err
	}
	filled = true
	f.sha256 = hex.EncodeToString(sum.Sum(nil))
	return f, nil
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

// bounded ends a body at the upload limit, or when the disk runs short.
type bounded struct {
	io.Reader
	config *Config
	read   int64
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.read += int64(n)
	stop := b.config.Limits.CheckUpload(b.read)
	if stop == nil && b.read%int64(domain.MiB) < int64(n) {
		stop = b.config.Disk.RoomFor(0)
	}
	if stop != nil {
		return 0, stop
	}
	return n, err
}

// receive spools a body. Unless our own disk failed, its error is a refusal.
func (in *Intake) receive(body io.Reader) (*File, error) {
	up, err := in.spoolBody(body)
	_, explained := errors.AsType[*domain.Reason](err)
	_, ours := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || explained || ours:
		return up, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, domain.Because(api.CodeUploadStalled,
			"the upload stalled, or fell below the least speed (edge.stall_timeout, edge.min_upload_speed)")
	default:
		// The error may quote the body, and the answer must fit a NATS message.
		return nil, domain.Because(api.CodeBadRequest, "the upload is incomplete or malformed: %.200v", err)
	}
}

func (in *Intake) spoolBody(body io.Reader) (*File, error) {
	r := bufio.NewReaderSize(&bounded{Reader: body, config: &in.config}, 32<<10)
	head, err := r.Peek(formHead)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if f := openForm(head, r); f != nil {
		return in.receiveForm(f)
	}
	return in.spool(copyFrom(r))
}
