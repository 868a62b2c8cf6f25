/* The playground's files. */
#include "server/assets.h"
#include "server/exchange.h"

void route_playground(Exchange *exchange)
{
    exchange->content_type = "text/html; charset=utf-8";
    text_add(&exchange->reply, asset_text("playground/index.html"));
}
