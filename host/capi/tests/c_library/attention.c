/* Three causal tokens of one channel, with equal scores and the last key masked. */

#include <assert.h>
#include <stdio.h>
#include <warpline.h>

int cuInit(unsigned);
int cuCtxCreate_v2(void **, unsigned, int);
int cuMemAlloc_v2(void **, size_t);
int cuMemcpyHtoD_v2(void *, const void *, size_t);
int cuMemcpyDtoH_v2(void *, const void *, size_t);

/* Three tokens that lie `apart` elements apart, or room for them. */
static warpline_tensor tokens(const void *values, size_t bytes, ptrdiff_t apart) {
    void *data;
    assert(!cuMemAlloc_v2(&data, bytes) && !(values && cuMemcpyHtoD_v2(data, values, bytes)));
    return (warpline_tensor){data, {0, 0, apart, 1}};
}

static void show(const char *name, warpline_tensor tensor) {
    float x[3];
    assert(!cuMemcpyDtoH_v2(x, tensor.data, sizeof x));
    /* Adding 1 rounds away the sign of a zero. */
    printf("%s: %.3f %.3f %.3f\n", name, x[0] + 1 - 1, x[1] + 1 - 1, x[2] + 1 - 1);
}

static void show_refusal(warpline_attention_args args) {
    int code = warpline_attention(&args);
    printf("%d: %s\n", code, warpline_last_error());
}

int main(void) {
    void *context;
    assert(!cuInit(0) && !cuCtxCreate_v2(&context, 0, 0));
    warpline_attention_args args = {
        .size = sizeof args, .batch = 1, .heads = 1, .key_heads = 1,
        .queries = 3, .keys = 3, .width = 1, .value_width = 1,
        .q = tokens((float[]){0, 0, 0}, 12, 1), .k = tokens((float[]){0, 1, 7}, 12, 1),
        .v = tokens((float[]){2, 4, 9}, 12, 1), .out = tokens(NULL, 12, 1),
        .statistics = tokens(NULL, 36, 3), .mask = tokens((char[]){1, 1, 0}, 3, 0),
        .mask_is_boolean = 1, .is_causal = 1, .has_scale = 1, .scale = 2};
    assert(!warpline_attention(&args));
    show("out", args.out);

    args.out_gradient = tokens((float[]){1}, 4, 0);
    args.q_gradient = tokens(NULL, 12, 1);
    args.k_gradient = tokens(NULL, 12, 1);
    args.v_gradient = tokens(NULL, 12, 1);
    assert(!warpline_attention_workspace(&args, &args.workspace_bytes));
    assert(!cuMemAlloc_v2(&args.workspace, args.workspace_bytes));
    assert(!warpline_attention(&args) && !warpline_last_shortage());
    show("dq", args.q_gradient);
    show("dk", args.k_gradient);
    show("dv", args.v_gradient);

    args.v_gradient = args.q;
    show_refusal(args);
    args.key_heads = 2;
    show_refusal(args);
    args.size = 0;
    show_refusal(args);
    return 0;
}
