#include "merge/junit_names.h"

#include "base/memory.h"

#include <libgen.h>
#include <string.h>

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static Dialect dialect_of(const Namer *namer, XmlAttributes attributes)
{
    const char *classname = xml_attribute_or(attributes, "classname", "");
    const char *status = xml_attribute_or(attributes, "status", "");
    if (*status && *classname && is(classname, xml_attribute_or(attributes, "name", "")))
        return DIALECT_CTEST;
    size_t length = namer->suite.length;
    bool is_in_program = length > 0 && strncmp(classname, namer->suite.data, length) == 0 &&
                         classname[length] == '.';
    if (is(status, "run") && is_in_program)
        return DIALECT_CATCH2;
    if (is(status, "run") || is(status, "notrun"))
        return DIALECT_GOOGLETEST;
    bool is_unittest = xml_attribute(attributes, "timestamp") && xml_attribute(attributes, "file");
    return is_unittest ? DIALECT_UNITTEST : DIALECT_PYTEST;
}

static void add_class(Namer *namer, XmlAttributes attributes, const char *dotted, CaseId *id)
{
    const char *file = xml_attribute(attributes, "file");
    Buffer key = {0};
    buffer_format(&key, "%s\n%s", dotted, file ? file : "");
    if (!is(key.data, buffer_text(&namer->class_key))) {
        char *path = memory_copy(namer->path);
        CaseName name = {
            .classname = dotted,
            .file = file,
            .from_pytest = id->dialect == DIALECT_PYTEST && xml_attribute(attributes, "line"),
            .from_unittest = id->dialect == DIALECT_UNITTEST,
            .folder = dirname(path),
        };
        buffer_clear(&namer->class_id);
        junit_modules_resolve(namer->modules, &name, &namer->class_id);
        free(path);
    }
    buffer_free(&namer->class_key);
    namer->class_key = key;
    buffer_add_text(&id->node, namer->class_id.data);
}

static void name_for_pytest(Namer *namer, XmlAttributes attributes, CaseId *id)
{
    const char *classname = xml_attribute_or(attributes, "classname", "");
    const char *name = xml_attribute_or(attributes, "name", "");
    if (is(classname, "pytest") && is(name, "internal")) {
        buffer_add_text(&id->node, "pytest::internal");
    } else if (*classname && *name) {
        add_class(namer, attributes, classname, id);
        const char *group = strrchr(name, '@'); /* xdist's, with --dist loadgroup */
        size_t length = group && !strchr(group, ']') ? (size_t)(group - name) : strlen(name);
        buffer_add_text(&id->node, "::");
        buffer_add(&id->node, name, length);
        if (junit_modules_has_added_bracket(namer->modules, id->node.data))
            buffer_cut(&id->node, id->node.length - 1);
    } else if (strstr(name, "::")) {
        buffer_add_text(&id->node, name);
    } else if (*name) { /* a file's own result */
        add_class(namer, attributes, name, id);
    }
}

/* A subtest is "test_a (i=1)" or "test_a [message]", and a fixture "setUpClass (module.Class)". */
static void name_for_unittest(Namer *namer, XmlAttributes attributes, CaseId *id)
{
    const char *classname = xml_attribute_or(attributes, "classname", "");
    const char *name = xml_attribute_or(attributes, "name", "");
    const char *rest = strchrnul(name, ' ');
    bool has_note = rest[0] && (rest[1] == '(' || rest[1] == '[');
    id->is_fixture = has_note && !*classname;
    id->is_subtest = has_note && *classname;
    if (!has_note && !*classname) {
        name_for_pytest(namer, attributes, id);
        return;
    }
    Buffer owner = {0};
    if (id->is_fixture)
        buffer_add(&owner, rest + 2, strcspn(rest + 2, ")"));
    const char *dotted = id->is_fixture ? buffer_text(&owner) : classname;
    if (is(dotted, "__main__"))
        buffer_add_text(&id->node, xml_attribute(attributes, "file"));
    else
        add_class(namer, attributes, dotted + (strncmp(dotted, "__main__.", 9) == 0 ? 9 : 0), id);
    buffer_add_text(&id->node, "::");
    buffer_add(&id->node, name, has_note ? (size_t)(rest - name) : strlen(name));
    buffer_free(&owner);
}

/* Gives the case the ID that it has in a run, if there is such a run. */
static bool find_program(const Namer *namer, const char *stem, size_t length, CaseId *id)
{
    char *file_name = memory_check(strndup(stem, length));
    char *name = memory_copy(strstr(id->node.data, "::") + 2);
    for (char *at = name; (at = strpbrk(at, "-:*"));)
        *at = '?';
    const char *path = junit_programs_find(&namer->modules->programs, file_name, name);
    if (path) {
        buffer_clear(&id->node);
        buffer_format(&id->node, "%s::%s", path, name);
    }
    free(file_name);
    free(name);
    return path != NULL;
}

/* The XML names no binary. With no run, a program is identified by its source file and by the name
 * of the XML, which GoogleTest takes from the binary if it is given a folder. */
static void name_for_googletest(Namer *namer, XmlAttributes attributes, CaseId *id)
{
    const char *classname = xml_attribute_or(attributes, "classname", "");
    const char *name = xml_attribute_or(attributes, "name", "");
    const char *suite = *classname ? classname : buffer_text(&namer->suite);
    buffer_add_text(&id->node, *suite ? suite : "GoogleTest");
    if (*name)
        buffer_format(&id->node, "::%s.%s", suite, name);

    const char *slash = strrchr(namer->path, '/');
    const char *base = slash ? slash + 1 : namer->path;
    const char *extension = strstr(base, ".xml");
    size_t length = extension ? (size_t)(extension - base) : strlen(base);
    if (*name && find_program(namer, base, length, id))
        return;
    const char *file = xml_attribute(attributes, "file");
    buffer_format(&id->program, "%.*s%s%s", (int)length, base, file ? " " : "", file ? file : "");
}

/* A run has no ID for a section, which the XML names as CASE/SECTION/SECTION. */
static void name_as_in_run(const Namer *namer, const char *path, const char *name, CaseId *id)
{
    buffer_format(&id->node, "%s::%s", path, name);
    id->is_section = true;
    char *wider = memory_copy(id->node.data), *slash = strchr(wider, '\0');
    for (; slash; slash = strrchr(wider + strlen(path), '/')) {
        *slash = '\0';
        if (junit_programs_has(&namer->modules->programs, wider)) {
            buffer_cut(&id->node, strlen(wider));
            break;
        }
    }
    free(wider);
}

static void name_for_catch2(Namer *namer, XmlAttributes attributes, CaseId *id)
{
    const char *name = xml_attribute_or(attributes, "name", "");
    const char *path = junit_programs_find(&namer->modules->programs, namer->suite.data, name);
    if (path) {
        name_as_in_run(namer, path, name, id);
        return;
    }
    const char *fixture = xml_attribute(attributes, "classname") + namer->suite.length + 1;
    buffer_format(&id->node, "%s::", namer->suite.data);
    if (!is(fixture, "global"))
        buffer_format(&id->node, "%s::", fixture);
    buffer_add_text(&id->node, name);
}

CaseId junit_names_read(Namer *namer, XmlAttributes attributes)
{
    CaseId id = {.dialect = dialect_of(namer, attributes)};
    if (id.dialect == DIALECT_PYTEST)
        name_for_pytest(namer, attributes, &id);
    else if (id.dialect == DIALECT_UNITTEST)
        name_for_unittest(namer, attributes, &id);
    else if (id.dialect == DIALECT_GOOGLETEST)
        name_for_googletest(namer, attributes, &id);
    else if (id.dialect == DIALECT_CATCH2)
        name_for_catch2(namer, attributes, &id);
    else
        buffer_format(&id.node, "ctest::%s", xml_attribute(attributes, "name"));
    return id;
}

void junit_names_free_id(CaseId *id)
{
    buffer_free(&id->node);
    buffer_free(&id->program);
}

void junit_names_free(Namer *namer)
{
    buffer_free(&namer->suite);
    buffer_free(&namer->class_key);
    buffer_free(&namer->class_id);
}
