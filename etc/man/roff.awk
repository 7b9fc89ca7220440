# Turns the manual's Markdown into a man page. A table becomes a list, tagged by its first column.
#
# A line "@include FILE" takes in a page without its title, and "@include FILE#HEADING" one section
# without its heading. The environment gives TOP, PAGE, DATE, VERSION, SYSCONFDIR and DOCDIR.

function fail(message) {
    print FILENAME ": " message >"/dev/stderr"
    exit 1
}

function trim(text) {
    gsub(/^ +| +$/, "", text)
    return text
}

# Unlike gsub, this takes both texts as they are.
function replace(text, old, new,    out, at) {
    for (out = ""; (at = index(text, old)); text = substr(text, at + length(old)))
        out = out substr(text, 1, at - 1) new
    return out text
}

# So that it can be pasted into a shell.
function literal(text) {
    text = replace(text, "\\", "\\e")
    text = replace(replace(text, "-", "\\-"), "'", "\\(aq")
    return replace(replace(text, "~", "\\(ti"), "`", "\\(ga")
}

# A link to a page of the manual becomes its file's name; SEE ALSO says where those are.
function unlink(text,    out, label, page) {
    for (out = ""; match(text, /\[[^][]*\]\([^)]*\)/); text = substr(text, RSTART + RLENGTH)) {
        label = page = substr(text, RSTART + 1, RLENGTH - 2)
        sub(/\]\(.*/, "", label)
        sub(/.*\]\(/, "", page)
        sub(/#.*/, "", page)
        out = out substr(text, 1, RSTART - 1) label
        if (page ~ /\.md$/ && page != label)
            out = out " (" page ")"
    }
    return out text
}

# Code is bold. A span of it may go on into the next line.
function prose(text,    parts, count, i, out) {
    count = split(unlink(text), parts, "`")
    for (i = 1; i <= count; i++) {
        if (i > 1)
            out = out ((in_span = !in_span) ? "\\fB" : "\\fR")
        out = out (in_span ? literal(parts[i]) : replace(replace(parts[i], "\\", "\\e"), "**", ""))
    }
    return out
}

function put(text) {
    print (text ~ /^[.']/ ? "\\&" : "") text
}

function begin(kind) {
    if (block != "heading")
        print ".PP"
    block = kind
}

function split_row(line, cells,    count, i) {
    count = split(replace(line, "\\|", SUBSEP), cells, "|")
    for (i = 2; i < count; i++)
        cells[i] = replace(trim(cells[i]), SUBSEP, "|")
    return count - 1
}

# Of several columns, the one that explains goes first, and the others follow under their names.
function row(line,    cells, last, i, lines) {
    if (block != "table") {
        last = split_row(line, columns)
        main = last
        for (i = 3; i <= last; i++)
            if (columns[i] ~ /^(meaning|does|effect|keeps|limits)$/)
                main = i
        block = "table"
    } else if (line !~ /^[-|: ]*$/) {
        last = split_row(line, cells)
        print ".TP"
        put(cells[2] == "" ? "\\&" : prose(cells[2]))
        if (cells[main] != "" && ++lines)
            put(prose(cells[main]))
        for (i = 3; i <= last; i++) {
            if (i == main || cells[i] == "")
                continue
            if (lines++)
                print ".br"
            put(prose(columns[i] ": " cells[i]))
        }
    }
}

function convert(line) {
    if (line ~ /^```/ && block == "code") {
        print ".EE\n.RE"
        block = ""
    } else if (line ~ /^```/) {
        begin("code")
        print ".RS 4\n.EX"
    } else if (block == "code") {
        put(literal(line))
    } else if (line ~ /^##+ /) {
        sub(/^#/, "", line)
        print (sub(/^# /, "", line) ? ".SH " toupper(line) : ".SS" prose(substr(line, index(line, " "))))
        block = "heading"
    } else if (line ~ /^\|/) {
        row(line)
    } else if (line ~ /^(# |!\[|<!--|$)/) {
        if (block != "heading")
            block = ""
    } else {
        if (sub(/^- /, "", line))
            print ".IP \\(bu 2"
        else if (block != "text")
            begin("text")
        block = "text"
        put(prose(trim(line)))
    }
}

function take_in(target,    parts, path, line, inside, found, fenced) {
    split(target, parts, "#")
    path = ENVIRON["TOP"] "/" parts[1]
    inside = parts[2] == ""
    while ((getline line <path) > 0) {
        if (line ~ /^```/)
            fenced = !fenced
        if (parts[2] != "" && !fenced && line ~ /^#+ /)
            inside = substr(line, index(line, " ") + 1) == parts[2]
        else if (inside && ++found)
            convert(line)
    }
    close(path)
    if (!found)
        fail("found nothing at " target)
}

BEGIN {
    name = section = ENVIRON["PAGE"]
    sub(/\.[0-9]$/, "", name)
    sub(/.*\./, "", section)
    print ".TH", toupper(name), section, ENVIRON["DATE"], "\"HotMesh " ENVIRON["VERSION"] "\" HotMesh"
    print ".nh\n.ad l"
}

/^@include / {
    take_in(substr($0, length("@include ") + 1))
    next
}

# The title is "# NAME - PURPOSE".
NR == 1 {
    print ".SH NAME\n" replace(substr($0, 3), " - ", " \\- ")
    next
}

{
    convert(replace(replace($0, "@sysconfdir@", ENVIRON["SYSCONFDIR"]), "@docdir@", ENVIRON["DOCDIR"]))
}
