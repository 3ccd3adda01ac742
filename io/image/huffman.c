#include "io/image/huffman.h"

#include <assert.h>
#include <string.h>

#include "core/base/numbers.h"

// Lists the symbols that occur, least frequent first. Uses a radix sort: qsort took as long as
// compressing a strip.
static int sort_symbols(const uint32_t *counts, int symbol_count, uint16_t *order) {
    int used_count = 0;
    uint32_t all_bits = 0;
    for (int symbol = 0; symbol < symbol_count; symbol++) {
        order[used_count] = (uint16_t)symbol;
        used_count += counts[symbol] > 0;
        all_bits |= counts[symbol];
    }
    for (int shift = 0; shift < 32 && all_bits >> shift; shift += 8) {
        uint16_t starts[257] = {}, sorted[HUFFMAN_MAX_SYMBOLS];
        for (int i = 0; i < used_count; i++)
            starts[(counts[order[i]] >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++)
            starts[digit + 1] += starts[digit];
        for (int i = 0; i < used_count; i++)
            sorted[starts[counts[order[i]] >> shift & 255]++] = order[i];
        memcpy(order, sorted, used_count * sizeof *order);
    }
    return used_count;
}

// The first `leaf_count` weights are sorted, and so are the internal nodes after them, so the
// minimum is always at the head of one of the two queues.
static void find_depths(int64_t *weights, int leaf_count, uint8_t *depths) {
    assert(leaf_count >= 2);
    int parents[2 * HUFFMAN_MAX_SYMBOLS] = {};
    const int root = 2 * leaf_count - 2;
    for (int node = leaf_count, leaf = 0, internal_node = leaf_count; node <= root; node++) {
        weights[node] = 0;
        for (int side = 0; side < 2; side++) {
            const bool is_leaf_smaller =
                leaf < leaf_count &&
                (internal_node == node || weights[leaf] <= weights[internal_node]);
            const int child = is_leaf_smaller ? leaf++ : internal_node++;
            weights[node] += weights[child];
            parents[child] = node;
        }
    }
    depths[root] = 0;
    for (int node = root - 1; node >= 0; node--)
        depths[node] = depths[parents[node]] + 1;
}

static uint16_t reverse_bits(unsigned bits, int length) {
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
    return __builtin_bswap16((uint16_t)bits) >> (16 - length);
}

static void assign_codewords(HuffmanCode *code, int symbol_count) {
    unsigned length_counts[16] = {}, next_codewords[16] = {};
    for (int symbol = 0; symbol < symbol_count; symbol++)
        length_counts[code->lengths[symbol]]++;
    for (int length = 2; length < 16; length++)
        next_codewords[length] = (next_codewords[length - 1] + length_counts[length - 1]) << 1;
    for (int symbol = 0; symbol < symbol_count; symbol++)
        code->bits[symbol] =
            reverse_bits(next_codewords[code->lengths[symbol]]++, code->lengths[symbol]);
}

void huffman_build(HuffmanCode *code, const uint32_t *counts, int symbol_count, int max_length) {
    uint16_t order[HUFFMAN_MAX_SYMBOLS];
    const int used_count = sort_symbols(counts, symbol_count, order);
    int64_t total = 0, weights[2 * HUFFMAN_MAX_SYMBOLS];
    for (int i = 0; i < used_count; i++)
        total += counts[order[i]];
    // Doubles the minimum weight until the rarest symbol, which is the deepest, fits in
    // `max_length`.
    uint8_t depths[2 * HUFFMAN_MAX_SYMBOLS] = {UINT8_MAX};
    for (int64_t min_weight = (total >> max_length) + 1; depths[0] > max_length; min_weight *= 2) {
        for (int i = 0; i < used_count; i++)
            weights[i] = max64(min_weight, counts[order[i]]);
        find_depths(weights, used_count, depths);
    }
    memset(code->lengths, 0, sizeof code->lengths);
    for (int i = 0; i < used_count; i++)
        code->lengths[order[i]] = depths[i];
    assign_codewords(code, symbol_count);
}
