package console

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestALiveConnectorIsCopiedCutOverAndDeleted(t *testing.T) {
	s := harness.NewSync(t, servers.LoggedPostgreSQL(t), servers.LoggedPostgreSQL(t))
	s.From.Exec(t, "CREATE TABLE orders (id serial PRIMARY KEY, amount int DEFAULT 3); INSERT INTO orders DEFAULT VALUES")
	hub := s.Serve(nil)
	hub.Sinkhub("apply", s.Define()).Exits(0)
	b := openBrowser(t, hub.URL)
	b.do(chromedp.Navigate(b.url))
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent(hub.Token() + kb.Enter))
	b.sees("shop")
	b.visit("connectors/shop")
	b.sees("following", "public.orders", "slot sinkhub_shop_")
	b.shoot("live")
	b.press("Copy again")
	b.sees("Emptied at the target")
	b.press("Copy again")
	b.sees("1 table will be copied")
	b.press("Cut over")
	b.sees("Stop the application's writes")
	b.press("Cut over")
	b.sees("It is safe to switch", "id (new)", "SET DEFAULT 3")
	b.shoot("cutover")
	b.press("Close")
	b.press("Delete")
	b.sees("Its slot at the source")
	b.press("Delete")
	b.sees("shop is deleted: the slot")
}
