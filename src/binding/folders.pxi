from libc.errno cimport ENOMEM, errno
from libc.stdlib cimport calloc, realloc
from libc.string cimport strcmp
from posix.stat cimport S_ISDIR, fstatat, struct_stat

cdef extern from "Python.h":
    str PyUnicode_DecodeFSDefaultAndSize(const char *text, Py_ssize_t size)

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


cdef enum:
    FILES, FOLDERS, MAYBE_LINKED_FOLDERS, NAME_LISTS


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


cdef int read_names(const char *path, name_list *found) noexcept nogil:
    """Returns an errno, or 0."""
    global errno
    cdef DIR *folder = opendir(path)
    if not folder:
        return errno
    cdef dirent *entry
    cdef int kind, code = 0
    while not code:
        errno = 0
        entry = readdir(folder)
        if not entry:
            code = errno
            break
        if not strcmp(entry.d_name, b".") or not strcmp(entry.d_name, b".."):
            continue
        kind = FOLDERS if is_folder(folder, entry) else FILES
        if not add_name(&found[kind], entry.d_name):
            code = ENOMEM
        elif kind == FOLDERS and entry.d_type != DT_DIR and not add_name(&found[MAYBE_LINKED_FOLDERS], entry.d_name):
            code = ENOMEM
    closedir(folder)
    return code


cdef str text_of(const name_list *names):
    return PyUnicode_DecodeFSDefaultAndSize(names.text, names.size - 1) if names.size else ""


def read_folders(list paths):
    cdef bytes encoded = os.fsencode("\0".join(paths))
    cdef Py_ssize_t count = len(paths), done = 0, at, kind
    if encoded.count(0) >= count > 0:
        raise ValueError(f"a path has a null character: {paths!r:.200}")
    cdef const char *path = encoded
    cdef int code = 0
    cdef name_list *found = <name_list *>calloc(NAME_LISTS * count + 1, sizeof(name_list))
    if not found:
        raise MemoryError
    try:
        with nogil:
            while done < count:
                code = read_names(path, &found[NAME_LISTS * done])
                if code:
                    break
                path += strlen(path) + 1
                done += 1
        if code:
            raise OSError(code, os.strerror(code), paths[done])
        return [[text_of(&found[NAME_LISTS * at + kind]) for at in range(count)] for kind in range(NAME_LISTS)]
    finally:
        for at in range(NAME_LISTS * count):
            free(found[at].text)
        free(found)
