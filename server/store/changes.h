/* What PUT and DELETE do to the folder of models.
 *
 * Each change is durable before it returns, and none touches a version that PUT did not store.
 * Other servers may be doing the same to the same name. */
#pragma once

#include "server/store/folder.h"

/* Fails unless PUT may use the name. */
void change_check_name(Scope *scope, const char *name);
/* With NO_VERSION the model must have no version but 1, which is the one written. Returns the
 * file's stored_stamp. */
uint64_t change_write(Scope *scope, const char *root, const char *name, long version,
                      FileContents file);
/* NO_VERSION removes them all, and their labels. Returns whether there was anything to remove. */
bool change_remove(Scope *scope, const char *root, const char *name, long version);
/* Returns whether the label existed. */
bool change_label(Scope *scope, const char *root, const char *name, VersionLabel label);
bool change_remove_label(Scope *scope, const char *root, const char *name, const char *label);
