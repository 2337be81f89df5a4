/* Preloaded, this refuses one allocation made by fastsvm's own compiled code. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/types.h>

long countdown; /* the allocation that takes this from 1 to 0 fails */

static int refused(void *caller) {
    Dl_info info;
    return __atomic_load_n(&countdown, __ATOMIC_SEQ_CST) > 0 && dladdr(caller, &info) &&
           strstr(info.dli_fname, "/fastsvm/_") &&
           __atomic_sub_fetch(&countdown, 1, __ATOMIC_SEQ_CST) == 0;
}

#define WRAP(name, failure, parameters, arguments)                               \
    void *name parameters {                                                      \
        static void *(*next) parameters;                                         \
        if (!next) next = dlsym(RTLD_NEXT, #name);                               \
        return refused(__builtin_return_address(0)) ? failure : next arguments;  \
    }

WRAP(malloc, NULL, (size_t size), (size))
WRAP(aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(realloc, NULL, (void *old, size_t size), (old, size))
WRAP(mmap64, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off64_t offset),
     (at, size, access, flags, file, offset))
