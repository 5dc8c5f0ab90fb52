/* Plain HDF5: nothing here knows of Zarr. HDF5 prints the cause of each call that fails. */
#include "field.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 60, COLUMNS = 80, SAMPLES = 4 };

static herr_t write_field(const char* name, hid_t fapl) {
    int values[ROWS][COLUMNS];
    for (int row = 0; row < ROWS; ++row) {
        for (int column = 0; column < COLUMNS; ++column) values[row][column] = row * COLUMNS + column;
    }

    const hid_t file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, fapl);
    if (file < 0) return -1;
    const hid_t space = H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL);
    const hid_t dcpl = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(dcpl, 2, (hsize_t[]){32, 32});
    H5Pset_deflate(dcpl, 4);
    const hid_t dataset = H5Dcreate2(file, "field", H5T_STD_I32LE, space, H5P_DEFAULT, dcpl, H5P_DEFAULT);
    herr_t status = H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values);

    H5Pclose(dcpl);
    H5Sclose(space);
    status |= H5Dclose(dataset);
    return status | H5Fclose(file); /* a write that was held back reports its failure here */
}

static herr_t read_samples(const char* name, hid_t fapl, int samples[SAMPLES]) {
    const hid_t file = H5Fopen(name, H5F_ACC_RDONLY, fapl);
    if (file < 0) return -1;
    const hid_t dataset = H5Dopen2(file, "field", H5P_DEFAULT);
    const hid_t space = H5Dget_space(dataset);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){40, 0}, (hsize_t[]){1, 20}, (hsize_t[]){1, SAMPLES}, NULL);
    const herr_t status = H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, samples);

    H5Sclose(space);
    H5Dclose(dataset);
    H5Fclose(file);
    return status;
}

int write_and_read_field(const char* name, hid_t fapl) {
    int samples[SAMPLES];
    if (write_field(name, fapl) < 0 || read_samples(name, fapl, samples) < 0) return EXIT_FAILURE;
    printf("field[40, ::20] = %d %d %d %d\n", samples[0], samples[1], samples[2], samples[3]);
    return EXIT_SUCCESS;
}
