from libc.errno cimport ENOMEM, errno
from libc.stdlib cimport realloc
from posix.stat cimport S_ISDIR, fstatat, struct_stat

cdef extern from "<dirent.h>" nogil:
    ctypedef struct DIR
    struct dirent:
        unsigned char d_type
        char d_name[1]
    enum: DT_DIR, DT_LNK, DT_UNKNOWN
    DIR *opendir(const char *path)
    dirent *readdir(DIR *folder)
    int dirfd(DIR *folder)
    int closedir(DIR *folder)


cdef struct name_list:  # each name ends with a slash, which none can contain
    char *text
    size_t size, room


cdef bint add_name(name_list *names, const char *name) noexcept nogil:
    cdef size_t length = strlen(name)
    cdef char *grown
    if names.size + length >= names.room:
        grown = <char *>realloc(names.text, 2 * (names.room + length))
        if not grown:
            return False
        names.text, names.room = grown, 2 * (names.room + length)
    memcpy(names.text + names.size, name, length)
    names.text[names.size + length] = b"/"
    names.size += length + 1
    return True


cdef bint is_folder(DIR *parent, const dirent *entry) noexcept nogil:
    cdef struct_stat facts
    if entry.d_type != DT_LNK and entry.d_type != DT_UNKNOWN:
        return entry.d_type == DT_DIR
    return not fstatat(dirfd(parent), entry.d_name, &facts, 0) and S_ISDIR(facts.st_mode)


cdef int read_names(const char *path, name_list *files_and_folders) noexcept nogil:
    """Returns an errno, or 0."""
    global errno
    cdef DIR *folder = opendir(path)
    if not folder:
        return errno
    cdef dirent *entry
    cdef int code = 0
    while not code:
        errno = 0
        entry = readdir(folder)
        if not entry:
            code = errno
            break
        if entry.d_name[0] != b"." and not add_name(&files_and_folders[is_folder(folder, entry)], entry.d_name):
            code = ENOMEM
    closedir(folder)
    return code


def read_folder(path):
    cdef bytes encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} has a null character")
    cdef const char *native = encoded
    cdef name_list found[2]
    memset(found, 0, sizeof(found))
    try:
        with nogil:
            code = read_names(native, found)
        if code:
            raise OSError(code, os.strerror(code), path)
        return [os.fsdecode(names.text[:names.size]).split("/")[:-1] if names.size else [] for names in found[:2]]
    finally:
        free(found[0].text)
        free(found[1].text)
