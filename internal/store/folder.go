package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/oklog/ulid/v2"

	"github.com/rendergate/rendergate/internal/domain"
)

const (
	// shards are the subfolders, one for each character that a key can end in. That one is
	// random, so a million blobs make 31,000 in each. They are few enough to make at the start.
	shards = ulid.Encoding
	// syncEvery is in parts. A gibibyte that was synced only at its end would hold up every other sync on the disk.
	syncEvery = 16
	// namesAtOnce bounds the memory of a listing.
	namesAtOnce = 1024
)

// folder keeps each blob as one file, named by its key.
//
// A file grows under its final name, which saves a rename. Its parts come in
// order, so one that was cut short lacks its end, and reads as missing there.
type folder string

// openFolder makes the folder and its shards, if they are missing.
func openFolder(path string) (folder, error) {
	for _, shard := range shards {
		if err := os.MkdirAll(filepath.Join(path, string(shard)), 0o700); err != nil {
			return "", err
		}
	}
	return folder(path), errors.Join(syncFolder(path), syncFolder(filepath.Dir(path)))
}

// open spares the four calls with which package os would set O_NONBLOCK and clear it again. Files ignore the flag.
func open(path string, flags int) (*os.File, error) {
	return os.OpenFile(path, flags|syscall.O_NONBLOCK, 0o600)
}

func syncFolder(path string) error {
	dir, err := open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// path is the only way from a key to a file.
func (f folder) path(key string) (string, error) {
	if err := checkKey(key); err != nil {
		return "", err
	}
	return string(f) + "/" + strings.ToUpper(key[len(key)-1:]) + "/" + key, nil
}

// write stores a part. After a failure nothing is left of the blob, unless it was whole before.
func (f folder) write(b domain.Blob, part int, data []byte) error {
	path, err := f.path(b.Key)
	if err != nil {
		return err
	}
	offset, size := span(b, part, messagePart)
	if int64(len(data)) != size {
		return fmt.Errorf("part %d has %d bytes, not %d", part, len(data), size)
	}
	flags := os.O_WRONLY
	if part == 0 {
		flags |= os.O_CREATE
	}
	file, err := open(path, flags)
	if err != nil {
		return err
	}
	defer file.Close()
	had, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if had < offset {
		return fmt.Errorf("part %d has come before the parts ahead of it", part)
	}
	last := offset+size == int64(b.Size)
	err = writePart(file, part, data, last)
	if err == nil && last {
		err = syncFolder(filepath.Dir(path))
	}
	if err != nil && had < int64(b.Size) {
		_ = os.Remove(path) // or else it is collected
	}
	return err
}

func writePart(file *os.File, part int, data []byte, last bool) error {
	if _, err := file.WriteAt(data, int64(part)*int64(messagePart)); err != nil {
		return err
	}
	if last || (part+1)%syncEvery == 0 {
		return file.Sync()
	}
	return nil
}

// read returns a part, in buffer if it fits.
func (f folder) read(b domain.Blob, part int, buffer []byte) ([]byte, error) {
	path, err := f.path(b.Key)
	if err != nil {
		return nil, err
	}
	file, err := open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offset, size := span(b, part, messagePart)
	data := sized(buffer, size)
	_, err = file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return nil, ErrNotFound
	}
	return data, err
}

// size returns how much of a blob is there, which may be nothing.
func (f folder) size(key string) (domain.Bytes, error) {
	path, err := f.path(key)
	if err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return domain.Bytes(info.Size()), nil
}

// adopt makes a synced file a blob.
func (f folder) adopt(file, key string) error {
	path, err := f.path(key)
	if err != nil {
		return err
	}
	return os.Rename(file, path)
}

// syncName makes sure that a blob's file outlasts a power cut.
func (f folder) syncName(key string) error {
	path, err := f.path(key)
	if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// remove does not sync. A file that a power cut brings back is collected.
func (f folder) remove(key string) (found bool, err error) {
	path, err := f.path(key)
	if err != nil {
		return false, err
	}
	err = os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// eachName hands the names in a shard to yield, and reports whether that wants more.
func (f folder) eachName(shard rune, yield func(string, error) bool) (more bool) {
	dir, err := os.Open(filepath.Join(string(f), string(shard)))
	if err != nil {
		yield("", err)
		return false
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(namesAtOnce)
		if errors.Is(err, io.EOF) {
			return true
		}
		if err != nil {
			yield("", err)
			return false
		}
		for _, name := range names {
			if !yield(name, nil) {
				return false
			}
		}
	}
}
