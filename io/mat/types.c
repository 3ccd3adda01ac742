#include "io/mat/types.h"

static const MatType types[DTYPE_COUNT] = {
    [DTYPE_U8] = {MAT_C_UINT8, MAT_T_UINT8},    [DTYPE_I8] = {MAT_C_INT8, MAT_T_INT8},
    [DTYPE_U16] = {MAT_C_UINT16, MAT_T_UINT16}, [DTYPE_I16] = {MAT_C_INT16, MAT_T_INT16},
    [DTYPE_U32] = {MAT_C_UINT32, MAT_T_UINT32}, [DTYPE_I32] = {MAT_C_INT32, MAT_T_INT32},
    [DTYPE_U64] = {MAT_C_UINT64, MAT_T_UINT64}, [DTYPE_I64] = {MAT_C_INT64, MAT_T_INT64},
    [DTYPE_F32] = {MAT_C_SINGLE, MAT_T_SINGLE}, [DTYPE_F64] = {MAT_C_DOUBLE, MAT_T_DOUBLE},
    [DTYPE_C64] = {MAT_C_SINGLE, MAT_T_SINGLE}, [DTYPE_C128] = {MAT_C_DOUBLE, MAT_T_DOUBLE},
};

MatType mat_get_type(DType dtype) {
    return types[dtype];
}

bool mat_get_class_dtype(int class_type, DType *dtype) {
    for (DType real = 0; real <= DTYPE_F64; real++) {
        if ((int)types[real].class_type == class_type) {
            *dtype = real;
            return true;
        }
    }
    return false;
}

int mat_get_type_size(uint32_t data_type) {
    for (DType real = 0; real <= DTYPE_F64; real++)
        if (types[real].data_type == data_type)
            return dtype_get_size(real);
    return data_type >= MAT_T_UTF8 && data_type <= MAT_T_UTF32 ? 1 << (data_type - MAT_T_UTF8) : 0;
}
