// Uses run-length matches and one Huffman code per strip. zlib's Z_RLE does the same several times
// slower. libdeflate and ISA-L always search for matches, which makes a denoised photograph 11 to
// 16% larger.
#include "io/image/deflate.h"

#include <string.h>

#include "core/base/numbers.h"
#include "io/image/huffman.h"

enum {
    END_OF_BLOCK = 256,
    SYMBOL_COUNT = HUFFMAN_MAX_SYMBOLS,
    MAX_CODE_LENGTH = 14, // four codes and the bits of an unfinished byte fit in a word
    LONG_RUN = 8,
    SHORT_RUN = 4,
    MIN_MATCH_LENGTH = 3,
    MAX_MATCH_LENGTH = 258,
    MAX_STORED_BYTES = 65535,
    STORED_HEADER_BYTES = 5,
    HEADER_BYTES = 512, // more than a block's code lengths, and a word of overrun
    PRECODE_SYMBOL_COUNT = 19,
};

int64_t deflate_get_max_run_count(int64_t count) {
    return count / MIN_MATCH_LENGTH + 1;
}

static int64_t get_stored_size(int64_t count) {
    return count + ceil_div(count, MAX_STORED_BYTES) * STORED_HEADER_BYTES;
}

int64_t deflate_get_max_size(int64_t count) {
    return get_stored_size(count) + HEADER_BYTES;
}

typedef struct {
    uint8_t *next;
    uint64_t word;
    unsigned bit_count; // valid bits in `word`
} BitWriter;

static inline void append_bits(BitWriter *writer, uint64_t value, unsigned length) {
    writer->word |= value << writer->bit_count;
    writer->bit_count += length;
}

// Stores all 8 bytes of the word, advances past the complete ones, and keeps the partial byte.
static inline void flush_bits(BitWriter *writer) {
    memcpy(writer->next, &writer->word, sizeof writer->word);
    writer->next += writer->bit_count / 8;
    writer->word >>= writer->bit_count & ~7U;
    writer->bit_count %= 8;
}

static inline void write_bits(BitWriter *writer, uint64_t value, unsigned length) {
    append_bits(writer, value, length);
    flush_bits(writer);
}

// Tests for `min_length` repeats at every `stride` bytes, and returns the number of bytes that runs
// cover. A run of length 0 terminates `runs`.
static inline int64_t list_runs(const uint8_t *bytes, int64_t count, int min_length, int stride,
                                ByteRun *runs) {
    int64_t covered_bytes = 0;
    for (int64_t offset = 1, previous_end = 1; offset + min_length <= count; offset += stride) {
        if (memcmp(bytes + offset, bytes + offset - 1, min_length) != 0)
            continue;
        int64_t start = offset;
        while (start > previous_end && bytes[start - 2] == bytes[offset])
            start--;
        while (offset + LONG_RUN <= count &&
               memcmp(bytes + offset, bytes + offset - 1, LONG_RUN) == 0)
            offset += LONG_RUN;
        while (offset < count && bytes[offset] == bytes[offset - 1])
            offset++;
        covered_bytes += offset - start;
        for (previous_end = offset; offset - start >= MIN_MATCH_LENGTH; start += MAX_MATCH_LENGTH)
            *runs++ = (ByteRun){(int32_t)start, (int32_t)min64(MAX_MATCH_LENGTH, offset - start)};
    }
    *runs = (ByteRun){(int32_t)count, 0};
    return covered_bytes;
}

// In a photograph, short runs are random and save nothing. The slower search for them is used only
// where long runs are common.
static void find_runs(const uint8_t *bytes, int64_t count, ByteRun *runs) {
    if (list_runs(bytes, count, LONG_RUN, LONG_RUN, runs) > count / 4)
        list_runs(bytes, count, SHORT_RUN, 1, runs);
}

// A symbol, and the bits that follow its code.
typedef struct {
    int symbol, extra, extra_bits;
} Token;

static inline Token make_length_token(int length) {
    if (length == MAX_MATCH_LENGTH)
        return (Token){SYMBOL_COUNT - 1, 0, 0};
    const int excess_length = length - MIN_MATCH_LENGTH,
              shift = 29 - __builtin_clz(excess_length | 4);
    return (Token){END_OF_BLOCK + 1 + 4 * shift + (excess_length >> shift),
                   excess_length & ((1 << shift) - 1), shift};
}

// Adds the symbol frequencies to `counts`. Returns the number of extra and distance bits of the
// runs.
static int64_t count_symbols(const uint8_t *bytes, const ByteRun *runs, uint32_t *counts) {
    enum { HISTOGRAM_COUNT = 4 }; // avoids dependencies between equal bytes
    uint32_t literals[HISTOGRAM_COUNT][256] = {};
    int64_t extra_bits = 0;
    for (int64_t offset = 0;; offset += runs++->length) {
        const int64_t end = runs->start;
        for (; offset + HISTOGRAM_COUNT <= end; offset += HISTOGRAM_COUNT)
            for (int histogram = 0; histogram < HISTOGRAM_COUNT; histogram++)
                literals[histogram][bytes[offset + histogram]]++;
        for (; offset < end; offset++)
            literals[0][bytes[offset]]++;
        if (!runs->length)
            break;
        const Token token = make_length_token(runs->length);
        counts[token.symbol]++;
        extra_bits += token.extra_bits + 1;
    }
    for (int histogram = 0; histogram < HISTOGRAM_COUNT; histogram++)
        for (int byte = 0; byte < 256; byte++)
            counts[byte] += literals[histogram][byte];
    counts[END_OF_BLOCK] = 1;
    return extra_bits;
}

// Encodes the code lengths in the precode alphabet, which has symbols for runs of zeros.
static int encode_code_lengths(const uint8_t *lengths, Token *tokens) {
    int count = 0;
    for (int offset = 0; offset < SYMBOL_COUNT;) {
        int zero_count = 0;
        while (zero_count < 138 && offset + zero_count < SYMBOL_COUNT &&
               !lengths[offset + zero_count])
            zero_count++;
        tokens[count++] = zero_count >= 11  ? (Token){18, zero_count - 11, 7}
                          : zero_count >= 3 ? (Token){17, zero_count - 3, 3}
                                            : (Token){lengths[offset], 0, 0};
        offset += zero_count >= 3 ? zero_count : 1;
    }
    // Two distance codes of one bit each: some decoders reject a code with only one.
    tokens[count++] = (Token){1, 0, 0};
    tokens[count++] = (Token){1, 0, 0};
    return count;
}

static inline void append_token(BitWriter *writer, const HuffmanCode *code, Token token) {
    append_bits(writer, code->bits[token.symbol], code->lengths[token.symbol]);
    append_bits(writer, token.extra, token.extra_bits);
}

static void write_block_header(BitWriter *writer, const HuffmanCode *code) {
    static const uint8_t order[PRECODE_SYMBOL_COUNT] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                        11, 4,  12, 3, 13, 2, 14, 1, 15};
    Token tokens[SYMBOL_COUNT + 2];
    const int count = encode_code_lengths(code->lengths, tokens);
    uint32_t counts[PRECODE_SYMBOL_COUNT] = {};
    for (int i = 0; i < count; i++)
        counts[tokens[i].symbol]++;
    HuffmanCode precode;
    huffman_build(&precode, counts, PRECODE_SYMBOL_COUNT, 7);
    write_bits(writer, 2 << 1, 3); // not final, dynamic codes; HLIT, HDIST and HCLEN follow
    write_bits(writer, SYMBOL_COUNT - 257, 5);
    write_bits(writer, 2 - 1, 5);
    write_bits(writer, PRECODE_SYMBOL_COUNT - 4, 4);
    for (int i = 0; i < PRECODE_SYMBOL_COUNT; i++)
        write_bits(writer, precode.lengths[order[i]], 3);
    for (int i = 0; i < count; i++) {
        append_token(writer, &precode, tokens[i]);
        flush_bits(writer);
    }
}

// Returns the end of the output. `writer` is a copy, so that it stays in registers.
static uint8_t *write_symbols(BitWriter writer, const HuffmanCode *code, const uint8_t *bytes,
                              const ByteRun *runs) {
    for (int64_t offset = 0;; offset += runs++->length) {
        const int64_t end = runs->start;
        for (; offset + 4 <= end; offset += 4) {
            BitWriter group = {}; // separate, so that it does not depend on the previous group
            for (int i = 0; i < 4; i++)
                append_bits(&group, code->bits[bytes[offset + i]],
                            code->lengths[bytes[offset + i]]);
            write_bits(&writer, group.word, group.bit_count);
        }
        for (; offset < end; offset++)
            append_bits(&writer, code->bits[bytes[offset]], code->lengths[bytes[offset]]);
        flush_bits(&writer);
        if (!runs->length)
            break;
        append_token(&writer, code, make_length_token(runs->length));
        write_bits(&writer, 0, 1); // distance 1
    }
    write_bits(&writer, code->bits[END_OF_BLOCK], code->lengths[END_OF_BLOCK]);
    // An empty stored block, whose length starts on a byte.
    write_bits(&writer, 0, 3);
    write_bits(&writer, 0, -writer.bit_count % 8);
    write_bits(&writer, 0xffff0000, 32);
    return writer.next;
}

static void write_stored_blocks(const uint8_t *bytes, int64_t count, uint8_t *out) {
    for (int64_t offset = 0; offset < count; offset += MAX_STORED_BYTES) {
        const uint16_t length = (uint16_t)min64(MAX_STORED_BYTES, count - offset);
        const uint16_t lengths[] = {length, (uint16_t)~length};
        *out++ = 0;
        out = mempcpy(out, lengths, sizeof lengths);
        out = mempcpy(out, bytes + offset, length);
    }
}

int64_t deflate_strip(const uint8_t *bytes, int64_t count, ByteRun *runs, uint8_t *out) {
    find_runs(bytes, count, runs);
    uint32_t counts[SYMBOL_COUNT] = {};
    int64_t body_bits = count_symbols(bytes, runs, counts);
    HuffmanCode code;
    huffman_build(&code, counts, SYMBOL_COUNT, MAX_CODE_LENGTH);
    for (int symbol = 0; symbol < SYMBOL_COUNT; symbol++)
        body_bits += (int64_t)counts[symbol] * code.lengths[symbol];
    BitWriter writer = {.next = out};
    write_block_header(&writer, &code);
    if (writer.next - out + body_bits / 8 < count)
        return write_symbols(writer, &code, bytes, runs) - out;
    write_stored_blocks(bytes, count, out);
    return get_stored_size(count);
}
