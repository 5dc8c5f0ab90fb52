#ifndef FIELD_H
#define FIELD_H

#include <hdf5.h>

/* Writes a compressed field to a new file, opens the file again and prints a strided row. Returns an exit status. */
int write_and_read_field(const char* name, hid_t fapl);

#endif
