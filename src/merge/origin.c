#include "merge/origin.h"

#include <string.h>
#include <yajl/yajl_tree.h>

/* The Python packages whose versions say which build of a framework was tested. */
static const char *const frameworks[] = {
    "torch", "triton", "triton-rocm", "pytorch-triton", "pytorch-triton-rocm", "jax", "jaxlib",
};

Origin origin_of(const Record *record)
{
    return (Origin){
        .source = record->source,
        .runner = record->runner,
        .architecture = record->architecture,
        .hip = record->hip,
        .framework = record->framework,
    };
}

void origin_stamp(const Origin *origin, Record *record)
{
    record->source = origin->source;
    record->runner = origin->runner;
    record->architecture = origin->architecture;
    record->hip = origin->hip;
    record->framework = origin->framework;
}

static bool same(const char *one, const char *other)
{
    return one == other || (one && other && strcmp(one, other) == 0);
}

bool origin_is_shared(const Record *one, const Record *other)
{
    return same(one->source, other->source) && same(one->runner, other->runner) &&
           same(one->architecture, other->architecture) && same(one->hip, other->hip) &&
           same(one->framework, other->framework);
}

const Origin *origin_keep(Origins *origins, const Origin *wanted)
{
    const char *parts[] = {wanted->source, wanted->runner, wanted->architecture, wanted->hip,
                           wanted->framework};
    Buffer key = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_add_text(&key, parts[i] ? parts[i] : "\x15");
        buffer_add_text(&key, "\x1f");
    }
    size_t position = memory_position(&origins->positions, key.data);
    buffer_free(&key);
    if (position == arrlenu(origins->all)) {
        Origin *kept = memory_zeroed(sizeof *kept);
        *kept = (Origin){memory_copy(wanted->source),       memory_copy(wanted->runner),
                         memory_copy(wanted->architecture), memory_copy(wanted->hip),
                         memory_copy(wanted->framework),    position};
        arrput(origins->all, kept);
    }
    return origins->all[position];
}

static const char *fact(yajl_val survey, const char *name, const char *inner)
{
    const char *path[] = {"build", name, inner, NULL};
    yajl_val value = yajl_tree_get(survey, path, yajl_t_string);
    return YAJL_GET_STRING(value);
}

const Origin *origin_of_survey(Origins *origins, const Record *survey)
{
    yajl_val tree = yajl_tree_parse(survey->line, NULL, 0);
    Buffer framework = {0};
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
        const char *version = fact(tree, "packages", frameworks[i]);
        if (version)
            buffer_format(&framework, "%s%s %s", framework.length > 0 ? ", " : "", frameworks[i],
                          version);
    }
    const char *architecture = fact(tree, "architecture", NULL);
    Origin found = {
        .architecture = architecture ? architecture : "cpu",
        .hip = fact(tree, "hip", NULL),
        .framework = framework.data,
    };
    const Origin *kept = origin_keep(origins, &found);
    buffer_free(&framework);
    yajl_tree_free(tree);
    return kept;
}

void origin_free_all(Origins *origins)
{
    for (size_t i = 0; i < arrlenu(origins->all); i++) {
        Origin *origin = origins->all[i];
        free((char *)origin->source);
        free((char *)origin->runner);
        free((char *)origin->architecture);
        free((char *)origin->hip);
        free((char *)origin->framework);
        free(origin);
    }
    arrfree(origins->all);
    shfree(origins->positions);
}
