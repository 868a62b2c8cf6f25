# Usage: gradserve --help | awk -f man.awk - gradserve.1.in
# Prints the page with its lines @SYNOPSIS@ and @OPTIONS@ replaced by what --help says.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

# In a line of --help, two spaces part a term from its meaning.
function entry(line,    term) {
    if (!match(line, /   */))
        return ".TP\n.B " roff(line) "\n"
    term = substr(line, 1, RSTART - 1)
    line = substr(line, RSTART + RLENGTH)
    return ".TP\n.B " roff(term) "\n" roff(line) "\n"
}

NR == FNR {
    if (sub(/^(Usage:|      ) gradserve/, "gradserve"))
        synopsis = synopsis entry($0)
    else if (sub(/^  --/, "--"))
        options = options entry($0)
    else if (sub(/:$/, ""))
        options = options ".SS " roff($0) "\n"
    next
}

$0 == "@SYNOPSIS@" { printf "%s", synopsis; next }
$0 == "@OPTIONS@" { printf "%s", options; next }
{ print }

END { exit synopsis == "" || options == "" }
