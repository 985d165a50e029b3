/* dlopen, as Windows spells it. */
#ifndef DLFCN_H
#define DLFCN_H

#include <windows.h>

#define dlopen(path, flags) ((void *)LoadLibraryA(path))
#define dlsym(library, name) ((void *)GetProcAddress(library, name))
#define dlclose(library) (!FreeLibrary(library))

#endif
