#include "merge/origin.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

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
        .build_id = record->build_id,
        .program = record->program,
    };
}

void origin_stamp(const Origin *origin, Record *record)
{
    record->source = origin->source;
    record->runner = origin->runner;
    record->architecture = origin->architecture;
    record->hip = origin->hip;
    record->framework = origin->framework;
    record->build_id = origin->build_id;
    record->program = origin->program;
}

static bool same(const char *one, const char *other)
{
    return one == other || (one && other && strcmp(one, other) == 0);
}

bool origin_is_shared(const Record *one, const Record *other)
{
    return same(one->source, other->source) && same(one->runner, other->runner) &&
           same(one->architecture, other->architecture) && same(one->hip, other->hip) &&
           same(one->framework, other->framework) && same(one->build_id, other->build_id) &&
           same(one->program, other->program);
}

uint32_t origin_hash(const char *text, uint32_t seed)
{
    return XXH32(text ? text : "", text ? strlen(text) : 0, seed);
}

const Origin *origin_keep(Origins *origins, const Origin *wanted)
{
    const char *parts[] = {wanted->source,    wanted->runner,   wanted->architecture, wanted->hip,
                           wanted->framework, wanted->build_id, wanted->program};
    Buffer key = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_add_text(&key, parts[i] ? parts[i] : "\x15");
        buffer_add_text(&key, "\x1f");
    }
    size_t position = memory_position(&origins->positions, key.data);
    buffer_free(&key);
    if (position == arrlenu(origins->all)) {
        Origin *kept = memory_zeroed(sizeof *kept);
        *kept = (Origin){
            .source = memory_copy(wanted->source),
            .runner = memory_copy(wanted->runner),
            .architecture = memory_copy(wanted->architecture),
            .hip = memory_copy(wanted->hip),
            .framework = memory_copy(wanted->framework),
            .build_id = memory_copy(wanted->build_id),
            .program = memory_copy(wanted->program),
            .position = position,
        };
        const char *facts[] = {kept->architecture, kept->hip, kept->framework, kept->build_id};
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            kept->build = facts[i] ? origin_hash(facts[i], kept->build) : kept->build;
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

static yajl_val object_in_build(yajl_val survey, const char *name)
{
    return yajl_tree_get(survey, (const char *[]){"build", name, NULL}, yajl_t_object);
}

static uint32_t hash_entry(yajl_val object, size_t index)
{
    const char *value = YAJL_GET_STRING(object->u.object.values[index]);
    return origin_hash(value, origin_hash(object->u.object.keys[index], 0));
}

/* Hashes the software, but not the environment: setting a variable does not make a new build. */
static uint32_t hash_software(yajl_val survey)
{
    yajl_val diff = yajl_tree_get(survey, (const char *[]){"diff", NULL}, yajl_t_string);
    uint32_t hash = origin_hash(YAJL_GET_STRING(diff), 0);
    hash =
        origin_hash(fact(survey, "commit", NULL), origin_hash(fact(survey, "python", NULL), hash));
    yajl_val packages = object_in_build(survey, "packages");
    for (size_t i = 0; packages && i < packages->u.object.len; i++)
        hash += hash_entry(packages, i);
    return hash;
}

static const Origin **keep_for_suites(Origins *origins, Origin shared, yajl_val tree,
                                      const char **suites)
{
    Position *digests = NULL;
    yajl_val files = object_in_build(tree, "files");
    for (size_t i = 0; files && i < files->u.object.len; i++)
        shput(digests, (char *)files->u.object.keys[i], hash_entry(files, i));
    const Origin **kept = NULL;
    uint32_t software = hash_software(tree);
    char id[9];
    shared.build_id = id;
    for (size_t i = 0; i <= arrlenu(suites); i++) {
        const Position *file =
            digests && i < arrlenu(suites) ? shgetp_null(digests, suites[i]) : NULL;
        snprintf(id, sizeof id, "%08" PRIx32, software ^ (file ? (uint32_t)file->value : 0));
        arrput(kept, origin_keep(origins, &shared));
    }
    shfree(digests);
    return kept;
}

const Origin **origin_of_survey(Origins *origins, const Record *survey)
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
    const Origin **kept = keep_for_suites(origins, found, tree, survey->suites);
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
        free((char *)origin->build_id);
        free((char *)origin->program);
        free(origin);
    }
    arrfree(origins->all);
    shfree(origins->positions);
}
