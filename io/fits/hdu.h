// Choosing the HDU of a FITS file that holds the image to read.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/fits/datasum.h"

// A header and data unit.
typedef struct {
    int number; // from 0
    char name[MAX_NAME];
    json_t *cards; // of the image, also where it is compressed into a table; owned
    Shape shape;   // ndim is 0 unless the HDU has pixels
    bool is_compressed;
    bool has_rows; // a nonempty table
    int64_t data_start, data_end;
    double stored_bytes; // without the padding
    Datasum datasum;
} Hdu;

// The state of a pass over the HDUs, in order.
typedef struct {
    const char *requested; // the value of --array, or nullptr
    json_t *primary_cards; // the caller releases them
    char first_table[MAX_NAME];
} HduSearch;

// Sets `name` from the cards and the number.
void hdu_set_name(Hdu *hdu);
// Lists the HDU's image in `dataset`, without elements. A selected image replaces the list as the
// main array, and its cards inherit those of the primary header.
[[nodiscard]] bool hdu_search_visit(HduSearch *search, Hdu *hdu, Dataset *dataset, Error *err);
// Sets `err` to the reason that no image was selected, and returns false.
[[nodiscard]] bool hdu_search_fail(const HduSearch *search, const Dataset *dataset, Error *err);
