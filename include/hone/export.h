#pragma once

/// Marks what the shared library exports; everything else is hidden. A DLL exports the C interface, from a list.
#if defined(_WIN32)
#define HONE_API
#else
#define HONE_API __attribute__((visibility("default")))
#endif
